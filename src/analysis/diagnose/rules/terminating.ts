import { groupBy } from '../../../collections.ts';
import type { Snapshot } from '../../../inventory/snapshot.ts';
import { conditionsIn } from '../../../model/conditions.ts';
import { isKind } from '../../../model/kinds.ts';
import { deletedAt, type KubeObject, nameOf, namespaceOf, uidOf } from '../../../model/object.ts';
import { formatSeconds } from '../../../model/time.ts';
import { alarmsIn, type Explanation, type Fault, someOf } from '../finding.ts';
import { act, callOn, inspect } from '../fix.ts';
import { defineRule, EVENTS, NAMESPACES } from '../rule.ts';
import { podsUsing } from './pods/volumes.ts';

/** Counted from the deletion timestamp, which already includes a pod's grace period. */
const STUCK_SECONDS = 30;
const NAMESPACE_SECONDS = 120;

function holdOn(snapshot: Snapshot, object: KubeObject): Pick<Explanation, 'cause' | 'fix'> {
  const finalizers = object.metadata?.finalizers ?? [];
  const users = isKind(object, 'PersistentVolumeClaim') ? podsUsing(snapshot, object) : [];
  if (users[0]) {
    const cause = `finalizer kubernetes.io/pvc-protection holds it while pod ${someOf(users.map(nameOf))} uses it`;
    return {
      cause,
      fix: inspect('If its data may go, take it out of what uses it', 'kubectl_get', snapshot.workloadOf(users[0])),
    };
  }
  if (finalizers.length > 0) {
    const strip = callOn('kubectl_patch', object, {
      patchType: 'merge',
      patchData: { metadata: { finalizers: null } },
    });
    return {
      cause: `finalizer ${someOf(finalizers)} has not been removed`,
      fix: act(
        'Check the controller that owns the finalizer. If it is gone for good, skip its clean-up by removing the finalizer',
        strip,
      ),
    };
  }
  if (isKind(object, 'Pod')) {
    const failure = snapshot.lastEvent(object, /^Failed(KillPod|PreStopHook)/)?.message;
    const cause = failure ?? `node ${object.spec?.nodeName} has not confirmed that it stopped`;
    return {
      cause,
      fix: act(
        'Only if it surely no longer runs, delete it by force',
        callOn('kubectl_delete', object, { force: true }),
      ),
    };
  }
  const remaining = conditionsIn(object.status).filter(({ status }) => status === 'True');
  return {
    cause: remaining.map(({ message }) => message).join('; ') || 'its contents are being deleted',
    fix: inspect('See what remains', 'kubectl_describe', object),
  };
}

function check(snapshot: Snapshot, earlier: readonly Fault[]): Fault[] {
  const nodeAlarmOn = alarmsIn(
    earlier.filter(({ subject, severity }) => isKind(subject, 'Node') && severity === 'CRITICAL'),
  );
  const held = snapshot.objects
    .filter((object) => deletedAt(object) && !nodeAlarmOn(object) && !snapshot.childrenOf(object).some(deletedAt))
    .map((subject) => ({ subject, overdue: snapshot.secondsSince(deletedAt(subject)), ...holdOn(snapshot, subject) }));
  const stuck = new Set(
    held.filter(({ overdue }) => overdue > STUCK_SECONDS).map(({ subject }) => namespaceOf(subject)),
  );

  const alike = groupBy(held, ({ subject, cause }) => `${uidOf(snapshot.controllerOf(subject) ?? subject)}/${cause}`);
  return [...alike.values()].map((group) => {
    const [{ subject, overdue, cause, fix }] = group.sort((a, b) => b.overdue - a.overdue);
    // A namespace that waits for a stuck object is that object's symptom.
    const isStuck = isKind(subject, 'Namespace')
      ? overdue > NAMESPACE_SECONDS && !stuck.has(nameOf(subject))
      : overdue > STUCK_SECONDS;
    const affects = group.map((each) => each.subject);
    const isInGrace = overdue < 0;
    return {
      subject,
      affects,
      severity: isStuck ? 'WARNING' : 'INFO',
      cause: isInGrace
        ? 'it is terminating, within its grace period'
        : `it is ${isStuck ? 'stuck ' : ''}terminating: ${cause}`,
      evidence: [
        isInGrace ? `${formatSeconds(-overdue)} left` : `for ${formatSeconds(overdue)}`,
        affects.length > 1 && `likewise ${someOf(affects.slice(1).map(nameOf), 3)}`,
      ],
      since: isInGrace ? undefined : deletedAt(subject),
      fix: isStuck ? fix : inspect('Wait for it', 'kubectl_wait', subject, { for: 'delete' }),
    };
  });
}

export const terminatingRule = defineRule({
  id: 'terminating',
  readsCustom: true,
  needs: [NAMESPACES, EVENTS],
  check,
});
