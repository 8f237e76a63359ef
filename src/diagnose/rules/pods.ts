// Finds each pod's one fault, then folds the pods that share a fault into one finding on their workload.
import { arrayAt, stringAt } from '../../json.ts';
import { createdAt, type KubeObject, nameOf, namespaceOf } from '../../kubernetes.ts';
import { alarmsIn, bySeverity, type Explanation, type Finding, isAlarm, pointerTo, someOf } from '../finding.ts';
import { containersOf, deletedAt, groupBy, isLive, isReady, phaseOf, uidOf } from '../objects.ts';
import type { Snapshot } from '../snapshot.ts';
import { configurationFault } from './configuration.ts';
import { crashFault, evictionFault } from './crashes.ts';
import { imageFault } from './images.ts';
import { asJobFault, isSettledAttempt } from './jobs.ts';
import type { PodCase } from './pod-case.ts';
import { readinessFault } from './probes.ts';
import { withRevisionChanges } from './revisions.ts';
import { schedulingFault } from './scheduling.ts';
import { creationFault, setUpFault, slowStart } from './startup.ts';

/** Pods without a controller are each their own object, until there are so many alike that they must be replicas. */
const MOST_LONE_PODS = 5;

interface Fault extends PodCase {
  explanation: Explanation;
  /** The container at fault, or the stage at which the whole pod is held. */
  part: string;
}

function faultOf(podCase: PodCase, root: Finding | undefined): Fault | undefined {
  const { pod } = podCase;
  const at = (part: string, explanation: Explanation | undefined): Fault | undefined =>
    explanation && { ...podCase, part, explanation };
  if (root?.severity === 'CRITICAL') return at('elsewhere', pointerTo(root, 'its pods cannot run'));

  const inContainers = (): Fault[] =>
    containersOf(pod).flatMap((container) => {
      const subject = { ...podCase, container, who: `${container.role} ${container.name}` };
      const explanation =
        imageFault(subject) ?? creationFault(subject) ?? crashFault(subject) ?? readinessFault(subject);
      return at(`container ${container.name}`, explanation) ?? [];
    });
  // A container that is merely unready is often waiting for the one beside it that crashes.
  const worst = (faults: Fault[]): Fault | undefined =>
    faults.sort((a, b) => bySeverity(a.explanation, b.explanation) || isDecisive(b) - isDecisive(a))[0];
  return (
    at('eviction', evictionFault(podCase)) ??
    at('configuration', configurationFault(podCase)) ??
    at('scheduling', schedulingFault(podCase)) ??
    worst(inContainers()) ??
    at('set-up', setUpFault(podCase)) ??
    at('start', slowStart(podCase))
  );
}

function isDecisive({ explanation }: Fault): number {
  return Number(explanation.witness?.decisive ?? false);
}

/** The worst, and of those the newest pod, so that every call quotes the same one. */
function mostTelling(a: Fault, b: Fault): number {
  return (
    bySeverity(a.explanation, b.explanation) ||
    isDecisive(b) - isDecisive(a) ||
    createdAt(b.pod).localeCompare(createdAt(a.pod))
  );
}

function fold(faults: [Fault, ...Fault[]], siblings: readonly KubeObject[], unwell: Set<KubeObject>): Finding {
  const [first] = faults.sort(mostTelling);
  const { snapshot, pod, workload, explanation } = first;
  const pods = faults.map((fault) => fault.pod);
  const total = new Set([...siblings.filter(isLive), ...pods]).size;
  const serving = siblings.filter((sibling) => isLive(sibling) && isReady(sibling) && !unwell.has(sibling)).length;
  const isContained = explanation.severity === 'CRITICAL' && serving * 2 >= total;
  const extent = `${pods.length} of ${total} pods: ${someOf(pods.map(nameOf), 2)}`;
  const finding: Finding = {
    ...explanation,
    severity: isContained ? 'WARNING' : explanation.severity,
    evidence: [(workload !== pod || pods.length > 1) && extent, ...explanation.evidence],
    subject: workload,
    affects: pods,
  };
  return isAlarm(finding) ? withRevisionChanges(snapshot, asJobFault(snapshot, finding, pod), pod) : finding;
}

function likeness({ pod, explanation, part }: Fault): string {
  const programs = arrayAt(pod, 'spec', 'containers').map((container) => [
    stringAt(container, 'image'),
    arrayAt(container, 'command'),
    arrayAt(container, 'args'),
  ]);
  return JSON.stringify([namespaceOf(pod), part, explanation.cause, programs]);
}

export function podFindings(snapshot: Snapshot, earlier: readonly Finding[]): Finding[] {
  const rootOf = alarmsIn(earlier.filter(({ subject }) => ['Node', 'PersistentVolumeClaim'].includes(subject.kind)));
  const cases = snapshot
    .all('Pod')
    .filter((pod) => !deletedAt(pod) && phaseOf(pod) !== 'Succeeded' && !isSettledAttempt(snapshot, pod))
    .map((pod) => ({ snapshot, pod, workload: snapshot.workloadOf(pod) }));
  const faults = cases.flatMap((podCase) => faultOf(podCase, rootOf(podCase.pod)) ?? []);
  const unwell = new Set(faults.filter(({ explanation }) => isAlarm(explanation)).map(({ pod }) => pod));
  const troubled = new Set(faults.filter(({ pod }) => unwell.has(pod)).map(({ workload }) => uidOf(workload)));
  const byWorkload = groupBy(cases, ({ workload }) => uidOf(workload));

  const lone = groupBy(
    faults.filter(({ pod, workload }) => pod === workload),
    likeness,
  );
  const groups = groupBy(
    // Beside a real fault, the pods that are only on their way add nothing.
    faults.filter(({ pod, workload }) => unwell.has(pod) || !troubled.has(uidOf(workload))),
    (fault) =>
      fault.pod === fault.workload && (lone.get(likeness(fault))?.length ?? 0) > MOST_LONE_PODS
        ? likeness(fault)
        : `${uidOf(fault.workload)}/${fault.part}`,
  );
  return [...groups.values()].map((group) => {
    const siblings = byWorkload.get(uidOf(group[0].workload)) ?? [];
    return fold(
      group,
      siblings.map(({ pod }) => pod),
      unwell,
    );
  });
}
