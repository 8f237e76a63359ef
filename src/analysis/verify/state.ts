// The diagnosis that a change is judged by: the rules on objects, over every namespace that the change touches.
import { InputError } from '../../errors.ts';
import { Inventory } from '../../inventory/inventory.ts';
import { ALL_NAMESPACES } from '../../inventory/objects.ts';
import { type Contents, Snapshot } from '../../inventory/snapshot.ts';
import type { Sources } from '../../inventory/sources.ts';
import { isDenial } from '../../model/gaps.ts';
import { type KubeObject, namespaceOf } from '../../model/object.ts';
import { type Reference, referenceId } from '../../model/references.ts';
import { Collector } from '../diagnose/collect.ts';
import type { Finding } from '../diagnose/finding.ts';
import type { ResolvedFocus } from '../diagnose/focus.ts';
import { type Check, defineRule, runChecks } from '../diagnose/rule.ts';
import { RULES } from '../diagnose/rules.ts';

/** Logs, usage and alerts follow the traffic, which no change controls. Stale pods are told of in other words. */
const GATHERING = ['webhooks', 'cluster-dns'];
const OBJECT_RULES = [
  ...RULES.filter(({ id, check }) => (check ? id !== 'stale-configuration' : GATHERING.includes(id))),
  // The comparison counts each Service's endpoints.
  defineRule({ id: 'endpoints', needs: ['EndpointSlice'], check: () => [] }),
];

export interface Diagnosed {
  snapshot: Snapshot;
  findings: Finding[];
}

/** What one pass over the cluster has read. */
export interface Reading {
  contents: Contents;
  checks: (Check | undefined)[];
  inventory: Inventory;
  notChecked: string[];
}

/** `undefined` among the namespaces stands for all of them. `named` are fetched too, whatever their kind. */
export async function readState(
  cluster: Sources,
  namespaces: readonly (string | undefined)[],
  named: readonly Reference[],
): Promise<Reading> {
  const inventory = new Inventory(cluster, 'rules');
  const inventories = namespaces.map((namespace) => new Inventory(cluster, 'rules', namespace ?? ALL_NAMESPACES));
  const examined = inventories.map(async (each, index) => {
    const namespace = namespaces[index];
    const isAbout = (object: KubeObject): boolean => !namespace || namespaceOf(object) === namespace;
    const question: ResolvedFocus = { named: undefined, scope: each.scope, namespace, isWholeScope: true, isAbout };
    return new Collector(each, OBJECT_RULES, question).collect().catch((error: unknown) => {
      // A step may be about to create the namespace.
      if (error instanceof InputError || isDenial(error)) return undefined;
      throw error;
    });
  });
  const parts = (await Promise.all(examined)).flatMap((part) => part?.snapshot.contents ?? []);
  const lookups = new Map(parts.flatMap((part) => [...(part.lookups ?? [])]));
  const listed = new Snapshot({ time: '', objects: parts.flatMap(({ objects }) => objects), isComplete: () => false });
  const unlisted = named.filter((each) => !listed.find(each) && !lookups.has(referenceId(each)));
  await Promise.all(unlisted.map(async (each) => lookups.set(referenceId(each), await inventory.fetch(each))));

  const contents: Contents = {
    ...listed.contents,
    time: new Date().toISOString(),
    isEveryNamespace: namespaces.includes(undefined),
    namespaces: new Set(parts.flatMap((part) => [...(part.namespaces ?? [])])),
    lookups,
    isComplete: (kind, namespace) => parts.some((part) => part.isComplete(kind, namespace)),
  };
  const snapshot = new Snapshot(contents);
  const examination = { inventory, snapshot, focus: new Set(snapshot.objects) };
  const checks = OBJECT_RULES.map(
    async (rule) =>
      rule.check ?? inventory.attempt(rule.id, async () => rule.gather?.(examination), { makesAttempts: true }),
  );
  return {
    contents,
    checks: await Promise.all(checks),
    inventory,
    notChecked: [...new Set([inventory, ...inventories].flatMap(({ notChecked }) => notChecked))],
  };
}

export function diagnosed(contents: Contents, checks: Reading['checks']): Diagnosed {
  const snapshot = new Snapshot(contents);
  return { snapshot, findings: runChecks(snapshot, checks).flat() };
}
