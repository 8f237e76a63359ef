// Admission webhooks without a backend.
import { groupBy, uniqueBy } from '../../../collections.ts';
import { mapConcurrently } from '../../../concurrency.ts';
import { isKind } from '../../../model/kinds.ts';
import type {
  MutatingWebhookConfiguration,
  ValidatingWebhook,
  ValidatingWebhookConfiguration,
} from '../../../model/kubernetes.ts';
import { labelsOf, matchesSelector } from '../../../model/labels.ts';
import { type KubeObject, nameOf, namespaceOf } from '../../../model/object.ts';
import { podSelectorOf, templateOf } from '../../../model/workloads.ts';
import { READS_AT_ONCE } from '../collect.ts';
import { type Fault, someOf } from '../finding.ts';
import { change, orElse, patch } from '../fix.ts';
import { defineRule, NAMESPACES, type Examination } from '../rule.ts';
import { backendTrouble, diagnoseNamespace, type Trouble } from './network/backend-state.ts';

type WebhookConfiguration = ValidatingWebhookConfiguration | MutatingWebhookConfiguration;

/** The objects in focus whose writes go through the webhook, or that stand behind it. */
function reachOf({ snapshot, focus }: Examination, webhook: ValidatingWebhook): KubeObject[] {
  const { namespaceSelector = {}, objectSelector = {}, rules = [], clientConfig } = webhook;
  const resources = rules.flatMap((rule) => rule.resources ?? []);
  const isCovered = (kind: string): boolean => {
    const stem = kind.toLowerCase().replace(/y$/, '');
    return resources.some(
      (resource) => resource.startsWith('*') || [`${stem}s`, `${stem}es`, `${stem}ies`].includes(resource),
    );
  };
  return [...focus].filter((object) => {
    if (
      isKind(object, 'Service') &&
      nameOf(object) === clientConfig.service?.name &&
      namespaceOf(object) === clientConfig.service.namespace
    ) {
      return true;
    }
    const home = snapshot.find({ kind: 'Namespace', name: namespaceOf(object) ?? '' });
    if (!home || !matchesSelector(labelsOf(home), namespaceSelector)) return false;
    const makesPods =
      podSelectorOf(object) &&
      templateOf(object).spec &&
      isCovered('Pod') &&
      matchesSelector(labelsOf(templateOf(object)), objectSelector);
    return makesPods || (isCovered(object.kind) && matchesSelector(labelsOf(object), objectSelector));
  });
}

function webhookFault(
  subject: WebhookConfiguration,
  webhooks: [ValidatingWebhook, ...ValidatingWebhook[]],
  trouble: Trouble,
  affects: KubeObject[],
): Fault {
  const failing = webhooks.filter(({ failurePolicy }) => failurePolicy !== 'Ignore');
  const shown = failing.length > 0 ? failing : webhooks;
  const writes = shown
    .flatMap(({ rules = [] }) => rules)
    .map(({ operations = [], resources = [] }) => `${operations.join('/')} of ${resources.join('/')}`);
  const ignore = patch('Or, giving up what it enforces, let writes pass without it', subject, {
    webhooks: failing.map(({ name }) => ({ name, failurePolicy: 'Ignore' })),
  });
  const restore = diagnoseNamespace('Restore its backend', webhooks[0].clientConfig.service?.namespace ?? '');
  const remove = change('Or, if what it belongs to was uninstalled, remove it', 'kubectl_delete', subject);
  return {
    subject,
    affects,
    severity: failing.length > 0 ? 'CRITICAL' : 'WARNING',
    cause: `webhook ${someOf(shown.map(({ name }) => name))} has no backend: ${trouble.text}`,
    evidence: [`the API server ${failing.length > 0 ? 'refuses' : 'skips it for'} ${someOf(writes)}`],
    fix: orElse(restore, trouble.isMissing ? remove : failing.length > 0 ? ignore : undefined),
  };
}

/** The finding on the webhook that an error of the API server blames. */
export function webhookNamedIn(message: string, earlier: readonly Fault[]): Fault | undefined {
  const name = /failed calling webhook "([^"]+)"/.exec(message)?.[1];
  return earlier.find(
    ({ subject }) =>
      isKind(subject, 'ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration') &&
      subject.webhooks?.some((webhook) => webhook.name === name),
  );
}

export const webhookRule = defineRule({
  id: 'webhooks',
  needs: ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration', NAMESPACES],
  async gather(examination) {
    const { inventory, snapshot, focus } = examination;
    const hooks = snapshot.all('ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration').flatMap((subject) =>
      (subject.webhooks ?? []).flatMap((webhook) => {
        const backend = webhook.clientConfig.service;
        const affects = reachOf(examination, webhook);
        const id = `${backend?.namespace}/${backend?.name}:${backend?.port}`;
        return backend && (affects.length > 0 || focus.has(subject)) ? { subject, webhook, backend, affects, id } : [];
      }),
    );
    const troubles = await mapConcurrently(
      uniqueBy(hooks, ({ id }) => id),
      READS_AT_ONCE,
      async ({ id, backend }) => ({
        id,
        trouble: await backendTrouble(inventory, backend),
      }),
    );
    return troubles.flatMap(({ id, trouble }) =>
      trouble ? hooks.filter((hook) => hook.id === id).map((hook) => ({ ...hook, trouble })) : [],
    );
  },
  check: (_snapshot, _earlier, broken) =>
    [...groupBy(broken, ({ subject, id }) => `${subject.kind}/${nameOf(subject)} ${id}`).values()].map(
      ([first, ...others]) =>
        webhookFault(
          first.subject,
          [first.webhook, ...others.map(({ webhook }) => webhook)],
          first.trouble,
          [first, ...others].flatMap(({ affects }) => affects),
        ),
    ),
});
