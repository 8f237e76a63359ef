// Reads every type in scope: its objects as they are, and the writes that the API server still remembers.
import { uniqueBy } from '../../collections.ts';
import { InputError } from '../../errors.ts';
import type { ObservedWrite } from '../../inventory/history/facade.ts';
import type { Inventory, ListRequest } from '../../inventory/inventory.ts';
import { readManyKinds } from '../../inventory/many-kinds.ts';
import { ALL_NAMESPACES } from '../../inventory/objects.ts';
import type { Sources } from '../../inventory/sources.ts';
import { BUILT_IN_TYPES } from '../../model/built-in-types.ts';
import { WORKLOAD_KINDS } from '../../model/kinds.ts';
import { ARGO_APPLICATION, FLUX_KUSTOMIZATION } from '../../model/managers.ts';
import { isNoisyType } from '../../model/noise.ts';
import { type KubeObject, nameOf } from '../../model/object.ts';
import type { ResourceType } from '../../model/resource-type.ts';
import { replay } from './replay.ts';

export interface Collected {
  objects: KubeObject[];
  /** The oldest first, within each type. */
  writes: ObservedWrite[];
}

/** Relations, revisions and symptoms lie in the bodies of these. Of any other kind, the metadata is enough. */
const READ_WHOLE: string[] = [
  ...WORKLOAD_KINDS,
  'Pod',
  'ControllerRevision',
  'Service',
  'Ingress',
  'PersistentVolumeClaim',
  'ServiceAccount',
  'RoleBinding',
  'ClusterRoleBinding',
  'HorizontalPodAutoscaler',
  'PodDisruptionBudget',
  'NetworkPolicy',
  'Node',
];
/** Controllers write these all the time, so their replay would be long and say nothing. */
const NOT_REPLAYED = ['Pod', 'ReplicaSet', 'ControllerRevision'];
/** A busy namespace has thousands of these. */
const ROUTINE_EVENTS = ['Scheduled', 'Pulling', 'Pulled', 'Created', 'Started'];

function isOfType(type: ResourceType, ...others: { kind: string; group: string }[]): boolean {
  return others.some(({ kind, group }) => type.kind === kind && type.group === group);
}

function listOptions(type: ResourceType, alsoWhole: readonly string[]): ListRequest {
  const isWhole = isOfType(type, ...BUILT_IN_TYPES)
    ? [...READ_WHOLE, ...alsoWhole].includes(type.kind)
    : type.group === 'gateway.networking.k8s.io';
  return { metadataOnly: !isWhole, isOptional: true };
}

/** Discovery starts a process, so its last answer is used if the CRDs, which are a quick read, are all in it. */
async function servedTypes({ types, reads }: Sources): Promise<ResourceType[]> {
  const [known, definitions] = await Promise.all([
    types.known(),
    reads.list('customresourcedefinitions', { namesOnly: true }).catch(() => undefined),
  ]);
  const names = new Set(known.map(({ plural, group }) => `${plural}.${group}`));
  return definitions?.every((definition) => names.has(nameOf(definition))) ? known : types.all();
}

export function merge(parts: readonly Collected[]): Collected {
  return { objects: parts.flatMap(({ objects }) => objects), writes: parts.flatMap(({ writes }) => writes) };
}

async function collectType(
  inventory: Inventory,
  type: ResourceType,
  alsoWhole: readonly string[] = [],
): Promise<Collected> {
  const listed = await inventory.list(type, inventory.scope, listOptions(type, alsoWhole));
  const { objects } = listed;
  // A cluster may have hundreds of types that this namespace has never used.
  const isUsed =
    objects.length > 0 || (isOfType(type, ...BUILT_IN_TYPES) && inventory.hasListed((each) => each === type));
  return { objects, writes: isUsed && !NOT_REPLAYED.includes(type.kind) ? await replay(inventory, type, listed) : [] };
}

export async function collectTypes(
  inventory: Inventory,
  types: readonly ResourceType[],
  alsoWhole: readonly string[] = [],
): Promise<Collected> {
  return merge(await Promise.all(types.map((type) => collectType(inventory, type, alsoWhole))));
}

/** An application usually lies in the GitOps tool's own namespace, not in the one that it deploys to. */
async function collectApplications(inventory: Inventory, type: ResourceType): Promise<Collected> {
  const everywhere = await inventory.list(type, ALL_NAMESPACES, { isOptional: true });
  const { objects } = inventory.hasListed((each) => each === type)
    ? everywhere
    : await inventory.list(type, inventory.scope, { isOptional: true });
  // The list may reach further than the replay, so they are not compared.
  return { objects, writes: objects.length > 0 ? await replay(inventory, type) : [] };
}

/** `named` is the kind of the object that the question names, if it names one. */
export async function collect(
  inventory: Inventory,
  named: string | undefined,
): Promise<Collected & { types: ResourceType[] }> {
  const { cluster, scope } = inventory;
  const isWanted = (type: ResourceType): boolean =>
    !isNoisyType(type) && (type.namespaced || type.kind === 'Node' || scope === ALL_NAMESPACES);
  const served = servedTypes(cluster);
  const others = async (builtIn: Promise<unknown>): Promise<Collected> => {
    const types = (await served).filter((type) => isWanted(type) && !isOfType(type, ...BUILT_IN_TYPES));
    const read = (type: ResourceType): Promise<Collected> =>
      isOfType(type, ARGO_APPLICATION, FLUX_KUSTOMIZATION)
        ? collectApplications(inventory, type)
        : collectType(inventory, type);
    return merge((await readManyKinds(inventory, { types, read, builtIn, named })).results);
  };
  const events = async (): Promise<Collected> => {
    const fieldSelector = ROUTINE_EVENTS.map((reason) => `reason!=${reason}`).join(',');
    return { objects: (await inventory.list('events', scope, { fieldSelector })).objects, writes: [] };
  };
  // The addresses in ConfigMaps tell which Services the named object calls.
  const alsoWhole = named ? ['ConfigMap'] : [];
  const builtIn = Promise.all([events(), collectTypes(inventory, BUILT_IN_TYPES.filter(isWanted), alsoWhole)]);
  const parts = (await Promise.all([others(builtIn), builtIn])).flat();
  if (!inventory.hasListed((type) => type.namespaced)) {
    throw inventory.firstError ?? new InputError('Nothing can be read.');
  }
  return {
    ...merge(parts),
    types: uniqueBy([...BUILT_IN_TYPES, ...(await served)], ({ kind, group }) => `${kind}.${group}`),
  };
}
