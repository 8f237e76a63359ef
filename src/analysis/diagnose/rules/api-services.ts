import type { Snapshot } from '../../../inventory/snapshot.ts';
import { conditionOf, formatCondition } from '../../../model/conditions.ts';
import type { APIService } from '../../../model/kubernetes.ts';
import { type KubeObject, nameOf } from '../../../model/object.ts';
import { named } from '../../../model/references.ts';
import type { Fault } from '../finding.ts';
import { change, orElse } from '../fix.ts';
import { defineRule } from '../rule.ts';
import { diagnoseNamespace } from './network/backend-state.ts';

/** An aggregated API that is down stops autoscalers that need its metrics, and the deletion of every namespace. */
function sufferersOf(snapshot: Snapshot, api: APIService): KubeObject[] {
  const { group = '', service } = api.spec ?? {};
  const blamesIt = (object: KubeObject, type: string, status: string): boolean =>
    conditionOf(object, type, status)?.message.includes(group) === true;
  return [
    ...snapshot.all('HorizontalPodAutoscaler').filter((autoscaler) => blamesIt(autoscaler, 'ScalingActive', 'False')),
    ...snapshot
      .all('Namespace')
      .filter(
        (namespace) =>
          blamesIt(namespace, 'NamespaceDeletionDiscoveryFailure', 'True') || nameOf(namespace) === service?.namespace,
      ),
    ...snapshot.found(named('Service', service?.name, service?.namespace)),
  ];
}

function hasOneDown(snapshot: Snapshot): boolean {
  return snapshot.all('APIService').some((api) => conditionOf(api, 'Available', 'False'));
}

export const apiServiceRule = defineRule({
  id: 'api-services',
  needs: ['APIService', { kind: 'Namespace', when: hasOneDown }, 'HorizontalPodAutoscaler'],
  check: (snapshot) =>
    snapshot.all('APIService').flatMap((subject): Fault | [] => {
      const down = conditionOf(subject, 'Available', 'False');
      const namespace = subject.spec?.service?.namespace;
      if (!down || !namespace) return [];
      const remove = change('Or, if what it belongs to was uninstalled, remove it', 'kubectl_delete', subject);
      return {
        subject,
        affects: sufferersOf(snapshot, subject),
        severity: 'CRITICAL',
        cause: `its API is not served: ${formatCondition(down)}`,
        evidence: [
          `its backend is Service ${namespace}/${subject.spec?.service?.name}; until it is back, no namespace can finish deleting`,
        ],
        since: down.since,
        fix: orElse(
          diagnoseNamespace('Restore its backend', namespace),
          down.reason === 'ServiceNotFound' ? remove : undefined,
        ),
      };
    }),
});
