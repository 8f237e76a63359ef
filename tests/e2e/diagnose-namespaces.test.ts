// A diagnosis of one namespace knows the others only by name, until something leads there.
import { beforeAll, expect, test } from 'vitest';
import { apply, createNamespace, deleteAfterFile, kubectl, limitedAccount, unique } from '../support/cluster.ts';
import { diagnosis, eventually, gated, object } from '../support/diagnosis.ts';
import { deployment } from '../support/objects.ts';
import { failingWebhook } from '../support/scene.ts';
import { connect } from '../support/server.ts';

const RBAC = 'rbac.authorization.k8s.io';
let namespace, other;

beforeAll(async () => {
  [namespace, other] = await Promise.all([createNamespace('caller'), createNamespace('called')]);
  const env = [
    { name: 'ORDERS_URL', value: `http://orders.${other}:8080` },
    { name: 'DOCS_URL', value: 'http://docs.example:8080' },
  ];
  await apply(namespace, deployment('web', gated({ env })));
});

test.each(['true', 'false'])(
  'a dotted host is a Service only if its namespace exists (FAST_READS=%s)',
  async (FAST_READS) => {
    const { text } = await diagnosis(await connect({ FAST_READS }), { namespace });
    expect(text).toContain(`Service orders does not exist in namespace ${other}`);
    expect(text).not.toContain('Service docs');
  },
);

test.each(['get', 'list'])(
  "the namespace's own labels are read by an account that may only %s namespaces",
  async (verb) => {
    const home = await createNamespace('labelled');
    const everything = { apiGroups: ['apps'], resources: ['*'], verbs: ['get', 'list'] };
    const { name, kubeconfig } = await limitedAccount([home], [everything]);
    const role = unique('reader');
    for (const type of ['clusterrole', 'clusterrolebinding']) deleteAfterFile(type, role);
    const rules = [
      { apiGroups: [''], resources: ['namespaces'], verbs: [verb] },
      { apiGroups: [''], resources: ['services'], verbs: ['get'] },
      { apiGroups: ['admissionregistration.k8s.io'], resources: ['*'], verbs: ['list'] },
    ];
    await apply(undefined, { ...object(`${RBAC}/v1`, 'ClusterRole', role), rules });
    await kubectl('create', 'clusterrolebinding', role, `--clusterrole=${role}`, `--serviceaccount=${home}:${name}`);
    await apply(home, deployment('web', gated(), 0));
    // It selects the namespace by a label, and its Service lies elsewhere.
    const webhook = await failingWebhook(home, { namespace: other, name: 'guard' });
    const limited = await connect({ KUBECONFIG: kubeconfig });
    await eventually(async () => expect((await diagnosis(limited, { namespace: home })).text).toContain(webhook));
  },
);
