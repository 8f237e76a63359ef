// The lists that a map is made from.
import type { Inventory } from '../../inventory/inventory.ts';
import { ALL_NAMESPACES } from '../../inventory/objects.ts';
import type { Scope } from '../../inventory/objects.ts';
import { importsAt, servicesAt } from '../../model/addresses.ts';
import type { Graph } from '../../model/graph.ts';
import { WORKLOAD_KINDS } from '../../model/kinds.ts';
import { type KubeObject, nameOf, namespaceOf } from '../../model/object.ts';
import { listGatewayApi } from './gateway-api.ts';

const WHOLE = [
  ...WORKLOAD_KINDS,
  'Service',
  'EndpointSlice',
  'Ingress',
  'NetworkPolicy',
  'PersistentVolumeClaim',
  'HorizontalPodAutoscaler',
  'PodDisruptionBudget',
  'ServiceAccount',
  'RoleBinding',
];

/** These lie in no namespace, but name what does. */
const CLUSTER_WIDE = [
  'ClusterRoleBinding',
  'ValidatingWebhookConfiguration',
  'MutatingWebhookConfiguration',
  'APIService',
];

export interface ListChoices {
  /** Only the pods on this node. */
  node?: string | undefined;
  /** Whether to read the ConfigMaps' data, in which callers name Services. */
  callers: boolean;
}

export async function listPlace(inventory: Inventory, place: Scope, { node, callers }: ListChoices): Promise<void> {
  await Promise.all([
    inventory.list('Pod', place, node ? { fieldSelector: `spec.nodeName=${node}` } : {}),
    ...WHOLE.map((kind) => inventory.list(kind, place)),
    inventory.list('ConfigMap', place, callers ? {} : { metadataOnly: true }),
    ...['Secret', 'Role'].map((kind) => inventory.list(kind, place, { metadataOnly: true })),
    ...CLUSTER_WIDE.map((kind) => inventory.list(kind, ALL_NAMESPACES)),
    listGatewayApi(inventory, place),
  ]);
}

/** `cart.shop` may be a Service or a site. It is a Service if there is a namespace of that name. */
export async function lookUpShortNames(
  inventory: Inventory,
  graph: Graph,
  runners: readonly KubeObject[],
): Promise<void> {
  const candidates = runners.flatMap((runner) =>
    graph.addressesOf(runner).flatMap(({ host }) => {
      const { services, certain } = servicesAt(host, namespaceOf(runner));
      const elsewhere = services.filter((each) => !inventory.known(each) && each.namespace !== namespaceOf(runner));
      return certain ? [] : [...elsewhere, ...importsAt(host)];
    }),
  );
  if (candidates.length === 0) return;
  const { objects } = await inventory.list('Namespace', ALL_NAMESPACES, { namesOnly: true });
  const namespaces = new Set<string | undefined>(objects.map(nameOf));
  await Promise.all(
    candidates.filter(({ namespace }) => namespaces.has(namespace)).map((service) => inventory.lookUp(service)),
  );
}
