import { mapConcurrently } from '../../concurrency.ts';
import { type Json, stringAt } from '../../json.ts';
import type { Action, Target } from '../../policy/action.ts';
import { fetchIfPresent } from '../api/objects.ts';
import type { Call } from '../call.ts';
import type { Change } from '../kubectl/effects.ts';
import type { Manifests, Placed } from '../kubectl/manifests.ts';
import type { Release } from './releases.ts';

/** What a Helm operation does besides its change to the release itself. */
export interface Plan {
  changes: Change[];
  hooks: Action[];
}

type HookEvent = 'install' | 'upgrade' | 'rollback' | 'delete';

export function hookEvents(object: Json | undefined): string | undefined {
  return stringAt(object, 'metadata', 'annotations', 'helm.sh/hook');
}

function sameObject(a: Target): (b: Target) => boolean {
  return (b) =>
    a.type.group === b.type.group && a.type.kind === b.type.kind && a.name === b.name && a.namespace === b.namespace;
}

function outlivesRelease({ object }: Placed): boolean {
  return stringAt(object, 'metadata', 'annotations', 'helm.sh/resource-policy') === 'keep';
}

export function creationOf({ object, ...target }: Placed): Change {
  return { ...target, before: undefined, after: object };
}

/** Works out, object by object, what Helm will do to get from one revision to another. */
export class HelmPlans {
  constructor(
    private readonly call: Call,
    private readonly manifests: Manifests,
  ) {}

  async between(from: Release | undefined, to: Release, event: HookEvent): Promise<Plan> {
    const firing = (to.hooks ?? []).filter(({ events }) => events?.some((each) => each.endsWith(`-${event}`)));
    const [before, after, hooks] = await Promise.all([
      this.place(from?.manifest ?? ''),
      this.place(to.manifest),
      this.place(firing.map(({ manifest }) => manifest).join('\n---\n')),
    ]);
    const kept = after.map((placed) => ({ ...creationOf(placed), before: before.find(sameObject(placed))?.object }));
    const removed = before
      .filter((old) => !after.some(sameObject(old)) && !outlivesRelease(old))
      .map(({ object, ...target }) => ({ ...target, before: object, after: undefined }));
    return { changes: [...kept, ...removed], hooks: await this.hookActions(hooks) };
  }

  /** A release's manifest leaves out the chart's CRDs. Helm creates those that are absent, and never changes one. */
  async newDefinitions(template: string, plan: Plan): Promise<Change[]> {
    const unplanned = (await this.place(template)).filter(
      (placed) => !hookEvents(placed.object) && !plan.changes.some(sameObject(placed)),
    );
    const live = await mapConcurrently(unplanned, 8, (target) => fetchIfPresent(this.call, target));
    return unplanned.filter((_, index) => !live[index]).map(creationOf);
  }

  /** Helm deletes whatever holds a hook's name before it creates the hook. That counts unless it is an earlier hook. */
  private async hookActions(hooks: Placed[]): Promise<Action[]> {
    const creations = hooks.map(({ type, name, namespace }): Action => ({ verb: 'create', type, name, namespace }));
    this.call.gate.check(creations);
    const live = await mapConcurrently(creations, 8, (hook) => fetchIfPresent(this.call, hook));
    const displaced = creations.filter((_, index) => live[index] && !hookEvents(live[index]));
    return [...creations, ...displaced.map((hook): Action => ({ ...hook, verb: 'delete' }))];
  }

  private async place(manifest: string): Promise<Placed[]> {
    return this.manifests.place(await this.manifests.parse(manifest), { fallback: this.call.namespace, lenient: true });
  }
}
