import { cached } from '../../collections.ts';
import type { Inventory, ListRequest } from '../../inventory/inventory.ts';
import type { Snapshot } from '../../inventory/snapshot.ts';
import type { Kind } from '../../model/kinds.ts';
import type { KubeObject } from '../../model/object.ts';
import type { Reference } from '../../model/references.ts';
import { atOnce, type Pausable } from '../../pausable.ts';
import type { Fault, Finding } from './finding.ts';

/** A kind that the collector lists for a rule. */
export interface Need extends ListRequest {
  kind: Kind;
  /** Lists it only once this holds of what has been read. */
  when?: (snapshot: Snapshot) => boolean;
}

export { WORKLOADS } from '../../inventory/snapshot.ts';

/** A busy namespace has thousands of these, and they explain nothing. */
const ROUTINE_EVENTS = ['Scheduled', 'Pulled', 'Created', 'Started', 'SuccessfulCreate', 'SuccessfulDelete'];

export const EVENTS: Need = {
  kind: 'Event',
  fieldSelector: ROUTINE_EVENTS.map((reason) => `reason!=${reason}`).join(','),
};

/** Those that the question is about or leads to. Of the others, which may be thousands, only the names are read. */
export const NAMESPACES: Need = { kind: 'Namespace', namesOnly: true };

/** What a rule may use to read more than objects, such as logs and metrics. */
export interface Examination {
  inventory: Inventory;
  snapshot: Snapshot;
  /** The objects that were asked about, with their dependencies. Findings on others are dropped. */
  focus: ReadonlySet<KubeObject>;
}

export type Check = ((snapshot: Snapshot, earlier: readonly Finding[]) => Pausable<Finding[]>) & {
  isWhole?: boolean | undefined;
};

type References = (object: KubeObject, snapshot: Snapshot) => Reference[];

/** A check that does much for each pod can be a generator, so that it holds no other call up. */
type Faults = Fault[] | Pausable<Fault[]>;

interface Declaration {
  /** Such as `service-endpoints`. The rule's findings carry it. */
  id: string;
  needs: readonly (Kind | Need)[];
  /** It judges custom resources, so those of every kind are listed. */
  readsCustom?: boolean;
  /** The single objects to fetch for an object in focus, so that `snapshot.lookUp` can answer for them. */
  references?: References;
}

interface ObjectRule extends Declaration {
  /** `earlier` holds the findings of the rules before it in the list. */
  check(snapshot: Snapshot, earlier: readonly Finding[]): Faults;
}

interface GatheringRule<Input> extends Declaration {
  /** All rules gather at once. One that fails or is too slow is reported as not checked, and its check is skipped. */
  gather(examination: Examination): Promise<Input>;
  /** Whether it gathered all that it needs. Without this, a gap of any rule that gathers leaves that in doubt. */
  isWhole?: (input: Input) => boolean;
  check(snapshot: Snapshot, earlier: readonly Finding[], input: Input): Faults;
}

export interface Rule extends Declaration {
  needs: Need[];
  /** The check, if it needs only the snapshot. */
  check: Check | undefined;
  /** Reads the rule's input, and gives the check that is then ready to run. */
  gather?(examination: Examination): Promise<Check>;
}

export function defineRule<Input>(rule: GatheringRule<Input>): Rule;
export function defineRule(rule: ObjectRule): Rule;
export function defineRule<Input>(rule: ObjectRule | GatheringRule<Input>): Rule {
  const needs = rule.needs.map((need) => (typeof need === 'string' ? { kind: need } : need));
  function* signed(check: () => Faults): Pausable<Finding[]> {
    const faults = check();
    return (Array.isArray(faults) ? faults : yield* faults).map((fault) => ({ rule: rule.id, ...fault }));
  }
  if (!('gather' in rule)) {
    return { ...rule, needs, check: (snapshot, earlier) => signed(() => rule.check(snapshot, earlier)) };
  }
  const gather = async (examination: Examination): Promise<Check> => {
    const input = await rule.gather(examination);
    const check: Check = (snapshot, earlier) => signed(() => rule.check(snapshot, earlier, input));
    return Object.assign(check, { isWhole: rule.isWhole?.(input) });
  };
  return { ...rule, needs, check: undefined, gather };
}

/** The findings of each check. */
export function* checking(snapshot: Snapshot, checks: readonly (Check | undefined)[]): Pausable<Finding[][]> {
  const byCheck: Finding[][] = [];
  for (const check of checks) {
    byCheck.push(check ? yield* check(snapshot, byCheck.flat()) : []);
    yield;
  }
  return byCheck;
}

export function runChecks(snapshot: Snapshot, checks: readonly (Check | undefined)[]): Finding[][] {
  return atOnce(checking(snapshot, checks));
}

/** For what several readers of one examination gather. */
export function once<T>(gather: (examination: Examination) => Promise<T>): (examination: Examination) => Promise<T> {
  const known = new WeakMap<Inventory, Promise<T>>();
  return (examination) => cached(known, examination.inventory, () => gather(examination));
}
