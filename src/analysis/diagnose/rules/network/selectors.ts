// Services whose selector catches nothing, or more than it should.
import { groupBy } from '../../../../collections.ts';
import type { Snapshot } from '../../../../inventory/snapshot.ts';
import { isKind } from '../../../../model/kinds.ts';
import type { Pod, Service } from '../../../../model/kubernetes.ts';
import { formatLabels, type Labels, labelsOf } from '../../../../model/labels.ts';
import { type KubeObject, nameOf, uidOf } from '../../../../model/object.ts';
import { isLive, isReady } from '../../../../model/pods.ts';
import { podSelectorOf, templateOf } from '../../../../model/workloads.ts';
import { type Fault, someOf, titleOf } from '../../finding.ts';
import { patch, replaceValues } from '../../fix.ts';
import { onlyOne } from '../../near-names.ts';
import { declaredPorts, lastingContainers, mayListenOn, mentionsPort, targetPortsOf } from './ports.ts';

/** Labels that differ from one revision or pod to the next. */
const PASSING_LABELS = /(template-hash|revision-hash|pod-name|pod-index|template-generation|version|chart)$/;
/** Labels that all parts of a release share, so that they point to none of them. */
const RELEASE_LABELS = /(^|\/)(instance|release|part-of|managed-by|heritage)$/;
const VARIANT = /canary|stable|blue|green|preview|primary|baseline|legacy|\bv\d+\b/;

/** From 0 to 1: the share of the longer text that the two have in common at their ends. */
function resemblance(a: string, b: string): number {
  const shortest = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shortest && a[head] === b[head]) head++;
  while (head + tail < shortest && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return (head + tail) / Math.max(a.length, b.length, 1);
}

/** The workload or pod that a selector was most likely meant for, and whether another is as likely. */
function nearestMatch(
  snapshot: Snapshot,
  service: Service,
  wanted: Labels,
): { object: KubeObject; isTied: boolean } | undefined {
  const telling = Object.entries(wanted).filter(([key]) => !RELEASE_LABELS.test(key));
  const entries = telling.length > 0 ? telling : Object.entries(wanted);
  const ports = targetPortsOf(service);
  const [best, second] = snapshot
    .beside(service, 'Deployment', 'StatefulSet', 'DaemonSet', 'Pod')
    .filter((object) => object.kind !== 'Pod' || (isLive(object) && !snapshot.controllerOf(object)))
    .map((object) => {
      const labels = labelsOf(templateOf(object));
      const isNamesake = nameOf(object) === nameOf(service);
      // A similar label alone proves little: kube-proxy resembles kube-dns.
      const mayServe = isNamesake || ports.length === 0 || ports.some((port) => mayListenOn(templateOf(object), port));
      const closeness = ([key, value]: [string, string]): number =>
        Object.values(labels).includes(value) ? 1 : mayServe ? resemblance(value, labels[key] ?? '') : 0;
      const score = entries.reduce((sum, entry) => sum + closeness(entry), 0) / entries.length;
      return { object, score: score + (isNamesake ? 0.5 : 0) };
    })
    .sort((a, b) => b.score - a.score);
  return best && best.score >= 0.5 ? { object: best.object, isTied: best.score === second?.score } : undefined;
}

export function emptySelectorFault(snapshot: Snapshot, subject: Service): Fault {
  const wanted = subject.spec?.selector ?? {};
  const nearest = nearestMatch(snapshot, subject, wanted);
  const labels = labelsOf(nearest && templateOf(nearest.object));
  const meant = nearest && !nearest.isTied && (podSelectorOf(nearest.object)?.matchLabels ?? labels);
  return {
    subject,
    affects: nearest && [nearest.object],
    // An operator keeps a Service for each role, whether or not a pod has that role now.
    severity: snapshot.controllerOf(subject) ? 'INFO' : nearest ? 'CRITICAL' : 'WARNING',
    cause: `its selector ${formatLabels(wanted)} matches no pod`,
    evidence: [
      nearest
        ? `the nearest is ${titleOf(nearest.object)}, with pod labels ${formatLabels(labels)}`
        : 'nothing that was read has labels like these',
    ],
    fix: meant
      ? replaceValues(`If ${titleOf(nearest.object)} is meant`, subject, [['/spec/selector', wanted, meant]])
      : patch('Deploy its pods, or correct the selector', subject, { spec: { selector: '<labels>' } }),
  };
}

/** The last part of each image's name, which a mirror or a new tag leaves as it is. */
function programsOf(pod: Pod): string[] {
  return (pod.spec?.containers ?? [])
    .slice(0, 1)
    .map(({ image = '' }) => image.replace(/^.*\//, '').replace(/[:@].*/, ''));
}

/** Why a pod does not belong behind the Service, beside one that does. A canary runs the same program, and does. */
function strayReason(snapshot: Snapshot, service: Service, own: Pod, other: Pod): string | undefined {
  const [ownWorkload, workload] = [snapshot.workloadOf(own), snapshot.workloadOf(other)];
  const served = targetPortsOf(service).filter((port) => declaredPorts(lastingContainers(own)).includes(port));
  // A pod without a named port gets no endpoint for it, and so no traffic.
  const reached = served.filter((port) => typeof port === 'number' || mentionsPort(other, port));
  if (
    reached.length === 0 ||
    VARIANT.test(`${nameOf(workload)} ${Object.values(labelsOf(other)).join(' ')}`.replace(/\bv\d+\.\S*/g, ''))
  ) {
    return undefined;
  }
  const isOtherImage = programsOf(other).join() !== programsOf(own).join();
  if (reached.some((port) => mentionsPort(other, port))) {
    const isNamesake = nameOf(service).replace(/-(svc|service)$/, '') === nameOf(ownWorkload).replace(/-service$/, '');
    return isOtherImage && isNamesake ? `runs ${programsOf(other).join()}, not ${programsOf(own).join()}` : undefined;
  }
  const commandOf = (pod: Pod): string =>
    JSON.stringify(pod.spec?.containers?.map(({ command, args }) => [command, args]));
  const isOtherProgram =
    isOtherImage || commandOf(other) !== commandOf(own) || declaredPorts(lastingContainers(other)).length > 0;
  return isOtherProgram || isKind(workload, 'Job', 'CronJob')
    ? `shows no sign of listening on ${someOf(reached)}`
    : undefined;
}

export function broadSelectorFault(snapshot: Snapshot, subject: Service, pods: readonly Pod[]): Fault | undefined {
  // The clients of a headless Service choose the pod and the port themselves.
  if (subject.spec?.clusterIP === 'None') return undefined;
  const samples = [...groupBy(pods.filter(isReady), (pod) => uidOf(snapshot.workloadOf(pod))).values()].map(
    ([pod]) => pod,
  );
  const declaring = samples.filter((pod) =>
    targetPortsOf(subject).some((port) => declaredPorts(lastingContainers(pod)).includes(port)),
  );
  const likeness = (pod: Pod): number => resemblance(nameOf(subject), nameOf(snapshot.workloadOf(pod)));
  const [own] = declaring.sort((a, b) => likeness(b) - likeness(a));
  if (!own) return undefined;
  const strays = samples.flatMap((pod) => {
    const reason = pod !== own && strayReason(snapshot, subject, own, pod);
    return reason ? { pod, workload: snapshot.workloadOf(pod), reason } : [];
  });
  const [stray] = strays;
  if (!stray) return undefined;

  const rightful = samples.filter((pod) => !strays.some((each) => each.pod === pod));
  const telling = Object.entries(labelsOf(own)).find(
    ([key, value]) =>
      !PASSING_LABELS.test(key) &&
      onlyOne(rightful.map((pod) => labelsOf(pod)[key])) === value &&
      strays.every(({ pod }) => labelsOf(pod)[key] !== value),
  );
  const selector = Object.fromEntries([telling ?? ['<a label that only its own pods have>', '<value>']]);
  return {
    subject,
    affects: [snapshot.workloadOf(own)],
    severity: 'WARNING',
    cause: `its selector ${formatLabels(subject.spec?.selector ?? {})} also catches ${titleOf(stray.workload)}, which ${stray.reason}`,
    evidence: [
      `a share of the requests for ${titleOf(snapshot.workloadOf(own))} goes there`,
      strays.length > 1 && `likewise ${someOf(strays.slice(1).map(({ workload }) => titleOf(workload)))}`,
    ],
    fix: patch('Narrow the selector', subject, { spec: { selector } }),
  };
}
