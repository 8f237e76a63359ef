// Reads what the rules declare: every list at once, then in a few rounds what the objects in focus lead to.
import { groupBy, uniqueBy } from '../../collections.ts';
import { giveWay } from '../../concurrency.ts';
import { InputError, Refusal } from '../../errors.ts';
import { type Inventory } from '../../inventory/inventory.ts';
import { readManyKinds } from '../../inventory/many-kinds.ts';
import { ALL_NAMESPACES } from '../../inventory/objects.ts';
import { type Lookup, MISSING, Snapshot } from '../../inventory/snapshot.ts';
import { Gap } from '../../model/gaps.ts';
import { isKind } from '../../model/kinds.ts';
import { type KubeObject, nameOf, namespaceOf } from '../../model/object.ts';
import { type Reference, referenceId, referenceOf, refersTo } from '../../model/references.ts';
import { isCustomGroup } from '../../model/resource-type.ts';
import { flatMapPausably, inTurns, type Pausable } from '../../pausable.ts';
import { isCustom } from './fix.ts';
import { type ResolvedFocus, withDependencies } from './focus.ts';
import { type Examination, NAMESPACES, type Need, type Rule } from './rule.ts';

export const READS_AT_ONCE = 16;
/** The rest of the inventory's budget is left for the leads and fixes. */
const MAX_LOOKUPS = 400;
const MAX_OTHER_NAMESPACES = 4;
/** Enough for a ConfigMap that names a Service in another namespace, whose pods name a Secret. */
const MAX_ROUNDS = 5;
const MANY_OBJECTS = 2000;

export class Collector {
  /** The needs that could not all be read. */
  private readonly unmet = new Set<string>();
  private hasAllCustom = true;
  private readonly objects: KubeObject[] = [];
  private readonly lookups = new Map<string, Lookup>();
  private readonly needs: Need[];
  private readonly standingNeeds: Need[];
  private readonly met = new Set<Need>();
  private readonly namespaces = new Set<string>();
  private readonly otherNamespaces = new Set<string>();
  private lookupsLeft = MAX_LOOKUPS;

  constructor(
    private readonly inventory: Inventory,
    private readonly rules: readonly Rule[],
    private readonly question: ResolvedFocus,
  ) {
    this.needs = rules.flatMap(({ needs }) => needs);
    this.standingNeeds = this.needs.filter((need) => !need.when);
  }

  async collect(): Promise<Examination> {
    await this.listScope();
    for (let round = 0; ; round++) {
      await giveWay();
      const snapshot = this.snapshot();
      await giveWay();
      const asked = snapshot.objects.filter(this.question.isAbout);
      // The graph is costly, and until a whole scope leads elsewhere it adds nothing to read.
      const isPlain = this.question.isWholeScope && this.otherNamespaces.size === 0;
      const focus = isPlain ? new Set(asked) : withDependencies(snapshot, asked);
      const reads =
        round < MAX_ROUNDS ? this.furtherReads(snapshot, await inTurns(this.referencesOf(snapshot, focus))) : [];
      if (reads.length === 0) {
        if (snapshot.objects.length > MANY_OBJECTS) await inTurns(snapshot.graph.indexing());
        const isDue = isPlain && !this.question.staysInScope;
        return { inventory: this.inventory, snapshot, focus: isDue ? withDependencies(snapshot, asked) : focus };
      }
      await Promise.all(reads);
    }
  }

  /** Whether all that the rule declares was read. */
  hasRead({ needs, readsCustom, references }: Rule, { snapshot, focus }: Examination): boolean {
    return (
      (!readsCustom || this.hasAllCustom) &&
      !needs.some((need) => this.unmet.has(JSON.stringify(need))) &&
      [...focus].every((object) => (references?.(object, snapshot) ?? []).every((each) => snapshot.lookUp(each)))
    );
  }

  private snapshot(): Snapshot {
    return new Snapshot({
      time: new Date(this.inventory.cluster.now()).toISOString(),
      isEveryNamespace: this.question.namespace === undefined,
      objects: this.objects,
      namespaces: this.namespaces,
      lookups: this.lookups,
      isComplete: (kind, namespace) => this.inventory.isComplete({ kind, namespace }),
    });
  }

  private async listScope(): Promise<void> {
    const { inventory, question } = this;
    const { named, namespace } = question;
    const { types, reads } = inventory.cluster;
    if (named) this.lookups.set(referenceId(referenceOf(named)), named);
    else {
      // A scope in which the limits allow nothing is refused before anything is read.
      await reads.listings([await types.one('pods')], inventory.scope).catch((error: unknown) => {
        if (!(error instanceof Refusal) || error.rule === 'ALLOWED_NAMESPACES') throw error;
      });
    }

    const builtIn = this.list(this.standingNeeds);
    const [custom] = await Promise.all([
      !named || isCustom(named) || isKind(named, 'Namespace') ? this.listCustom(builtIn) : [],
      builtIn,
    ]);
    this.add(custom);
    if (named) return;
    const isBlind = !inventory.hasListed(
      (type) => type.namespaced && type.kind !== 'Event' && !isCustomGroup(type.group),
    );
    if (isBlind && inventory.firstError && !inventory.hasFailures) throw inventory.firstError;
    // An empty answer about a mistyped namespace would read as good health.
    const isEmpty = namespace !== undefined && !this.objects.some((object) => namespaceOf(object) === namespace);
    if (isEmpty && (await inventory.fetch({ kind: 'Namespace', name: namespace })) === MISSING) {
      throw new InputError(`The namespace ${namespace} was not found. kubectl_get lists the namespaces.`);
    }
  }

  private async listCustom(builtIn: Promise<void>): Promise<KubeObject[]> {
    const { inventory } = this;
    if (!this.rules.some(({ readsCustom }) => readsCustom)) return [];
    const types = await inventory.customTypes();
    const inScope = (types ?? []).filter(({ namespaced }) => namespaced || inventory.scope === ALL_NAMESPACES);
    const { results: lists, hasSkipped } = await readManyKinds(inventory, {
      types: inScope,
      read: (type) => inventory.listCustom(type),
      builtIn,
      named: this.question.named?.kind,
    });
    this.hasAllCustom = types !== undefined && !hasSkipped && lists.every(({ complete }) => complete);
    return lists.flatMap(({ objects }) => objects);
  }

  /** In the order of the rules, so that the limit cuts off what matters least. */
  private *referencesOf(snapshot: Snapshot, focus: ReadonlySet<KubeObject>): Pausable<Reference[]> {
    const byRule: Reference[][] = [];
    for (const { references } of this.rules) {
      if (references) byRule.push(yield* flatMapPausably(focus, (object) => references(object, snapshot)));
    }
    return uniqueBy(byRule.flat(), referenceId);
  }

  private furtherReads(snapshot: Snapshot, references: readonly Reference[]): Promise<unknown>[] {
    const due = this.needs.filter((need) => !this.met.has(need) && need.when?.(snapshot));
    const unknown = references.filter((each) => !snapshot.lookUp(each) && !this.lookups.has(referenceId(each)));
    return [
      ...(due.length > 0 ? [this.list(due)] : []),
      ...(unknown.length > 0 ? [this.lookUp(unknown)] : []),
      ...this.newNamespaces(references).map((namespace) => this.list(this.standingNeeds, namespace)),
    ];
  }

  /** The cause may lie behind a Service in another namespace. */
  private newNamespaces(references: readonly Reference[]): string[] {
    const home = this.question.namespace;
    return references.flatMap((reference) => {
      const { namespace } = reference;
      if (!home || !namespace || namespace === home || this.otherNamespaces.has(namespace)) return [];
      if (!refersTo(reference, 'Service') || !this.lookups.get(referenceId(reference))) return [];
      this.otherNamespaces.add(namespace);
      if (this.otherNamespaces.size <= MAX_OTHER_NAMESPACES) return namespace;
      return this.inventory.skip(`namespace ${namespace}`, Gap.size) ?? [];
    });
  }

  private async list(needs: readonly Need[], otherNamespace?: string): Promise<void> {
    const { inventory } = this;
    for (const need of needs) this.met.add(need);
    const lists = uniqueBy(needs, (need) => JSON.stringify(need)).map(async (need) => {
      const home = otherNamespace ?? this.question.namespace;
      if (need === NAMESPACES && home) return this.readNamespace(home);
      const type = await inventory.cluster.types.one(need.kind);
      if (otherNamespace && !type.namespaced) return [];
      // Other namespaces are no part of a question about one, so hiding them leaves nothing unchecked.
      const enough = need.kind === 'Namespace' ? this.question.namespace : undefined;
      const { objects, complete } = await inventory.list(type, otherNamespace, {
        ...need,
        namesOnly: undefined,
        enough,
      });
      if (!complete) this.unmet.add(JSON.stringify(need));
      return objects;
    });
    this.add((await Promise.all(lists)).flat());
  }

  private async readNamespace(name: string): Promise<KubeObject[]> {
    const { inventory, question } = this;
    const [own, names] = await Promise.all([
      inventory.fetch({ kind: 'Namespace', name }, true),
      inventory.list('Namespace', undefined, { ...NAMESPACES, enough: question.namespace }),
    ]);
    for (const each of names.objects) this.namespaces.add(nameOf(each));
    // A role may grant list without get.
    if (!own && this.namespaces.has(name)) {
      const { objects, complete } = await inventory.list('Namespace', undefined, { enough: name });
      if (!complete) this.unmet.add(JSON.stringify(NAMESPACES));
      return objects;
    }
    if (!names.complete) this.unmet.add(JSON.stringify(NAMESPACES));
    return own && own !== MISSING ? [own] : [];
  }

  /** Asks for each object that no list showed, since a list may have left it out without saying so. */
  private async lookUp(references: readonly Reference[]): Promise<void> {
    const listed = await this.listConfigMaps(references);
    for (const reference of references) this.lookups.set(referenceId(reference), listed.get(referenceId(reference)));
    const rest = references.filter((reference) => !listed.has(referenceId(reference)));
    const affordable = rest.slice(0, this.lookupsLeft);
    this.lookupsLeft -= affordable.length;
    if (rest.length > affordable.length) {
      this.inventory.skip(`${rest.length - affordable.length} referenced objects`, Gap.size);
    }
    await Promise.all(
      affordable.map(async (each) => this.lookups.set(referenceId(each), await this.inventory.fetch(each))),
    );
  }

  /** ConfigMaps can be large, so they are listed whole only where many are wanted, and at least half of them. */
  private async listConfigMaps(references: readonly Reference[]): Promise<Map<string, KubeObject>> {
    const { inventory } = this;
    const wanted = references.filter((reference) => refersTo(reference, 'ConfigMap'));
    const lists = [...groupBy(wanted, ({ namespace = '' }) => namespace)].map(async ([namespace, { length }]) => {
      if (length <= 2 * READS_AT_ONCE || !inventory.isComplete({ kind: 'ConfigMap', namespace })) return [];
      const all = this.objects.filter((each) => isKind(each, 'ConfigMap') && namespaceOf(each) === namespace);
      return 2 * length >= all.length ? (await inventory.list('ConfigMap', namespace)).objects : [];
    });
    return new Map((await Promise.all(lists)).flat().map((each) => [referenceId(referenceOf(each)), each]));
  }

  private add(objects: readonly KubeObject[]): void {
    for (const object of objects) this.objects.push(object);
  }
}
