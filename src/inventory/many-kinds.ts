// Reads a cluster's many kinds, except those that were empty a moment ago. The reply then says so.
import { mapConcurrently } from '../concurrency.ts';
import { stringAt } from '../json.ts';
import type { KubeObject } from '../model/object.ts';
import type { ResourceType } from '../model/resource-type.ts';
import { resourceName } from '../policy/action.ts';
import type { Inventory } from './inventory.ts';

/** Up to this many empty kinds cost little, so they are read every time. */
const ALWAYS_READ = 30;
/** Over all the contexts of a call. A read that has begun takes memory, even while it waits for its turn. */
const BEGUN_AT_ONCE = 400;

interface ManyKinds<T> {
  types: readonly ResourceType[];
  read: (type: ResourceType) => Promise<T>;
  /** Ends when the built-in kinds have been read. Their objects may show that an empty kind is so no longer. */
  builtIn: Promise<unknown>;
  /** The kind of the object that the question names. */
  named: string | undefined;
}

/** The kinds of an object's owners, and of an event's subject. */
function kindsNamedBy(object: KubeObject): (string | undefined)[] {
  const owners = object.metadata?.ownerReferences ?? [];
  return [stringAt(object, 'involvedObject', 'kind'), ...owners.map(({ kind }) => kind)];
}

/** A kind that is skipped is a gap like any other, so nothing is concluded from its absence. */
export async function readManyKinds<T>(
  inventory: Inventory,
  { types, read, builtIn, named }: ManyKinds<T>,
): Promise<{ results: T[]; hasSkipped: boolean }> {
  const memory = inventory.cluster.reads.emptyKinds(inventory.scope);
  const { recalled } = memory;
  const keep = (empty: readonly ResourceType[]): void =>
    memory.keep(empty.length > ALWAYS_READ ? empty.map(resourceName) : []);
  const wasEmpty = new Set(types.filter((type) => recalled?.facts.has(resourceName(type))));
  const results = await mapConcurrently(
    types.filter((type) => !wasEmpty.has(type)),
    Math.ceil(BEGUN_AT_ONCE / inventory.cluster.contexts),
    read,
  );
  if (!recalled) {
    keep(types.filter((type) => inventory.foundEmpty(type)));
    return { results, hasSkipped: false };
  }

  await builtIn;
  const inUse = new Set([named, ...[...inventory.objects].flatMap(kindsNamedBy)]);
  const skipped = [...wasEmpty].filter(({ kind }) => !inUse.has(kind));
  const late = await Promise.all([...wasEmpty].filter(({ kind }) => inUse.has(kind)).map(read));
  keep(skipped);
  if (skipped.length > 0) {
    const what = `${skipped.length} kinds, mostly custom ones. For an object that is newer, give its resourceType and name`;
    inventory.skip(what, `they had no objects ${recalled.seconds} s before this call`);
  }
  return { results: [...results, ...late], hasSkipped: skipped.length > 0 };
}
