// Rollouts that no pod's fault explains.
import { at, numberAt } from '../../json.ts';
import { type KubeObject, namespaceOf } from '../../kubernetes.ts';
import { alarmsIn, callOn, type Finding } from '../finding.ts';
import { conditionOf, deletedAt, readyReplicas, spellCondition, uidOf, wantedReplicas } from '../objects.ts';
import type { Snapshot } from '../snapshot.ts';
import { withRevisionChanges } from './revisions.ts';

/** Time enough for any rollout step, where no deadline says otherwise. */
const UNEXPLAINED_SECONDS = 600;

function rolloutFinding(snapshot: Snapshot, subject: KubeObject, isDescribed: boolean): Finding | undefined {
  const [ready, wanted] = [readyReplicas(subject), wantedReplicas(subject)];
  const updated =
    numberAt(subject, 'status', subject.kind === 'DaemonSet' ? 'updatedNumberScheduled' : 'updatedReplicas') ?? 0;
  if (wanted === 0) return undefined;
  const progress = `${ready} of ${wanted} replicas ready, ${updated} up to date`;

  if (at(subject, 'spec', 'paused') === true) {
    const fix = callOn('kubectl_rollout', subject, { subCommand: 'resume' });
    return updated < wanted
      ? { subject, severity: 'INFO', cause: 'its rollout is paused', evidence: [progress], fix }
      : undefined;
  }
  const stalled = conditionOf(subject, 'Progressing', 'False');
  const fix = callOn('kubectl_describe', subject);
  if (stalled) {
    const severity = ready * 2 >= wanted ? 'WARNING' : 'CRITICAL';
    const cause = `its rollout is stuck: ${spellCondition(stalled)}`;
    return withRevisionChanges(snapshot, { subject, severity, cause, evidence: [progress], fix });
  }
  if (ready >= wanted || isDescribed) return undefined;
  const down =
    ready === 0 && snapshot.secondsSince(conditionOf(subject, 'Available', 'False')?.since) > UNEXPLAINED_SECONDS;
  // Without its pods, the shortfall is all that can be said, and it must not pass for health.
  const isBlind = !snapshot.contents.isComplete('Pod', namespaceOf(subject));
  return {
    subject,
    severity: down ? 'WARNING' : 'INFO',
    cause: `only ${progress}`,
    evidence: [isBlind && 'its pods could not be checked'],
    fix,
  };
}

export function rolloutFindings(snapshot: Snapshot, earlier: readonly Finding[]): Finding[] {
  const alarmOn = alarmsIn(earlier);
  const described = new Set(earlier.map(({ subject }) => uidOf(subject)));
  const podsOf = (workload: KubeObject): KubeObject[] =>
    [workload, ...snapshot.childrenOf(workload)].flatMap((owner) => snapshot.childrenOf(owner, 'Pod'));
  return snapshot
    .all('Deployment', 'StatefulSet', 'DaemonSet')
    .filter((workload) => !deletedAt(workload) && ![workload, ...podsOf(workload)].some(alarmOn))
    .flatMap((workload) => rolloutFinding(snapshot, workload, described.has(uidOf(workload))) ?? []);
}
