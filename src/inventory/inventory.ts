// The one reader for analyses. It reads what the caller may, once, and remembers what they may not, so that nothing
// unseen passes for healthy, unchanged, missing or unused.
import { cached } from '../collections.ts';
import { giveWay, Slots } from '../concurrency.ts';
import { hasReason, ignoring, InputError, Refusal } from '../errors.ts';
import { Gap, gapFor, Gaps, isDenial } from '../model/gaps.ts';
import { Graph } from '../model/graph.ts';
import type { ListOptions } from '../model/lists.ts';
import { isKubeObject, type KubeObject, nameOf, namespaceOf } from '../model/object.ts';
import { groupOfReference, type Reference, referenceId, referenceOf } from '../model/references.ts';
import { isCustomGroup, qualifiedName, type ResourceType } from '../model/resource-type.ts';
import { titleOf } from '../model/wording.ts';
import { ALL_NAMESPACES, type Listing, type Scope } from './objects.ts';
import type { ClusterReader } from './reader.ts';
import { type Lookup, MISSING } from './snapshot.ts';
import type { Sources } from './sources.ts';
import { STALLED, StallWatch } from './stall-watch.ts';

/** A cluster may have hundreds of custom kinds, and most of their lists are empty. */
const LISTS_AT_ONCE = 100;
const GETS_AT_ONCE = 16;
/** OpenShift serves these from an API server of its own, so no definition names them. */
const OPENSHIFT_TYPES = ['routes.route.openshift.io', 'deploymentconfigs.apps.openshift.io'];

/** The most objects in one list, single objects fetched, and things named for one reason in `notChecked`. */
const BUDGETS = {
  rules: { listed: Infinity, fetched: 600, named: 40 },
  timeline: { listed: 20_000, fetched: 0, named: 12 },
  relations: { listed: 5000, fetched: 200, named: 20 },
};

export interface ListRequest extends Pick<
  ListOptions,
  'labelSelector' | 'fieldSelector' | 'metadataOnly' | 'namesOnly'
> {
  /** What to call the objects if they cannot be read. */
  what?: string | undefined;
  /** Stops after one chunk, for kinds whose number and size are unknown. */
  firstChunkOnly?: boolean;
  /** It is no gap if the cluster does not serve the type. */
  isOptional?: boolean;
  /** If the object of this name is listed, it is no gap that others are hidden. */
  enough?: string | undefined;
}

export interface Listed {
  objects: KubeObject[];
  /** No read was denied, failed or was cut short. */
  complete: boolean;
  /** Also, ALLOWED_NAMESPACES left out no namespace of those asked for. So what is not here does not exist. */
  covers: boolean;
  /** False if the cluster does not have an optional type. */
  served: boolean;
}

export function typeName({ plural, group }: ResourceType): string {
  return group.includes('.') && !group.endsWith('.k8s.io') ? `${plural}.${group}` : plural;
}

type Place = Omit<Reference, 'name'>;

function isOfType(type: ResourceType, place: Place): boolean {
  return type.kind === place.kind && type.group === groupOfReference(place);
}

/** No namespace is called "", so only a listing of them all covers that one. */
function covers(listing: Listing, namespace: string | undefined): boolean {
  return listing.covers(listing.type.namespaced ? (namespace ?? '') : undefined);
}

function isUnserved(error: unknown): boolean {
  return hasReason(error, 'NotFound', 'MethodNotAllowed');
}

export class Inventory<Source extends ClusterReader = Sources> {
  /** Why the first read that gave nothing failed. */
  firstError: unknown;
  /** Whether a read that was allowed failed or stalled. */
  hasFailures = false;
  /** What was looked at besides objects, for a reply that finds nothing. */
  readonly examined: string[] = [];
  private readonly seen = new Map<string, KubeObject>();
  private readonly absent = new Set<string>();
  private readonly lists = new Map<string, Promise<Listed>>();
  private readonly gets = new Map<string, Promise<Lookup>>();
  /** The listings that were read to their end. `isWhole` says that no selector narrowed one. */
  private readonly finished: { listing: Listing; isWhole: boolean }[] = [];
  private readonly incomplete: { type: ResourceType; namespace: string | undefined }[] = [];
  private readonly empty = new Set<ResourceType>();
  private definitions: Promise<string[] | undefined> | undefined;
  private readonly gaps = new Gaps();
  private readonly watch = new StallWatch();
  private readonly slots = { lists: new Slots(LISTS_AT_ONCE), gets: new Slots(GETS_AT_ONCE) };

  constructor(
    readonly cluster: Source,
    private readonly purpose: keyof typeof BUDGETS,
    readonly scope?: Scope,
  ) {}

  /** How many objects were read so far. */
  get size(): number {
    return this.seen.size;
  }

  /** Those that were read so far. */
  get objects(): Iterable<KubeObject> {
    return this.seen.values();
  }

  /** Each reason, with what it kept from being read. */
  get notChecked(): string[] {
    return this.gaps.lines(BUDGETS[this.purpose].named);
  }

  skip(what: string, why: string): undefined {
    return this.gaps.add(what, why);
  }

  /** Gives nothing if the read is not allowed or stalls, or if the API server answers that it cannot serve it. */
  async attempt<T>(what: string, read: () => Promise<T>, { makesAttempts = false } = {}): Promise<T | undefined> {
    const answer = await this.watch.run(read, makesAttempts).catch((error: unknown) => this.failed(what, error));
    if (answer !== STALLED) return answer;
    this.hasFailures = true;
    return this.skip(what, Gap.stall);
  }

  /** For a read that comes in parts, so that a long one is not taken to have stalled. */
  progress(): void {
    this.watch.progress();
  }

  /** For history, which is read in long requests that show no progress, and whose object or type may be gone. */
  recall<T>(what: string, read: () => Promise<T>): Promise<T | undefined> {
    return this.slots.lists
      .run(read)
      .catch((error: unknown) => (isUnserved(error) ? undefined : this.failed(what, error)));
  }

  async list(kind: ResourceType | string, scope = this.scope, request: ListRequest = {}): Promise<Listed> {
    const type = typeof kind === 'string' ? await this.cluster.types.one(kind) : kind;
    const namespace = type.namespaced && scope !== ALL_NAMESPACES ? (scope ?? this.cluster.namespace) : undefined;
    const { labelSelector, fieldSelector, metadataOnly, namesOnly, firstChunkOnly } = request;
    const options = [labelSelector, fieldSelector, metadataOnly, namesOnly, firstChunkOnly];
    const key = JSON.stringify([qualifiedName(type), namespace, options]);
    const listed = await cached(this.lists, key, () => this.readList(type, namespace, request));
    const isAll = scope === this.scope && !labelSelector && !fieldSelector && listed.complete && listed.served;
    if (isAll && listed.objects.length === 0) this.empty.add(type);
    return listed;
  }

  /** The custom types whose `plural.group` matches. Undefined if they could not be found out. */
  async customTypes(pattern = /./): Promise<ResourceType[] | undefined> {
    const names = await (this.definitions ??= this.attempt('custom resources', () => this.customTypeNames()));
    if (!names) return undefined;
    const wanted = names.filter((name) => pattern.test(name));
    if (wanted.length === 0) return [];
    return this.attempt('custom resources', async () => {
      const { types } = this.cluster;
      const among = (served: readonly ResourceType[]): ResourceType[] => {
        const byName = new Map(served.map((type) => [`${type.plural}.${type.group}`, type]));
        return wanted.flatMap((name) => byName.get(name) ?? []);
      };
      const known = among(await types.known());
      return known.length === wanted.length ? known : among(await types.all());
    });
  }

  listCustom(type: ResourceType, scope = this.scope): Promise<Listed> {
    return this.list(type, scope, { what: `${type.plural}.${type.group}`, firstChunkOnly: true });
  }

  /** Whether a list of this type, over the whole scope, hid nothing and held nothing. */
  foundEmpty(type: ResourceType): boolean {
    return this.empty.has(type);
  }

  hasListed(matches: (type: ResourceType) => boolean): boolean {
    return this.finished.some(({ listing }) => matches(listing.type));
  }

  /** Whether every object of the kind in the namespace was read, so that any other is sure not to exist. */
  isComplete(place: Place): boolean {
    return this.finished.some(
      ({ listing, isWhole }) => isWhole && isOfType(listing.type, place) && covers(listing, place.namespace),
    );
  }

  /** What is known without another read. An object from a list may have only its metadata. */
  known(reference: Reference): Lookup {
    const id = referenceId(reference);
    return this.seen.get(id) ?? (this.absent.has(id) || this.isComplete(reference) ? MISSING : undefined);
  }

  /** Asks the API server, unless a list has settled it. */
  async lookUp(reference: Reference): Promise<Lookup> {
    const isExplained = (): boolean =>
      this.incomplete.some(
        ({ type, namespace = reference.namespace }) => isOfType(type, reference) && namespace === reference.namespace,
      );
    return this.known(reference) ?? (await this.fetch(reference, isExplained())) ?? this.known(reference);
  }

  /** The object, if it exists and may be read. */
  async get(reference: Reference): Promise<KubeObject | undefined> {
    const found = await this.lookUp(reference);
    return found === MISSING ? undefined : found;
  }

  /** The whole object, from the API server. `isExplained` says that a gap already tells why it may be hidden. */
  async fetch(reference: Reference, isExplained = false): Promise<Lookup> {
    const id = referenceId(reference);
    if (!this.gets.has(id) && this.gets.size >= BUDGETS[this.purpose].fetched) {
      return this.skip('some referenced objects', Gap.size);
    }
    const title = titleOf(reference, this.home);
    return cached(this.gets, id, () =>
      this.slots.gets.run(() => this.attempt(title, () => this.readObject(reference, isExplained))),
    );
  }

  /** Throws if the call's namespace is mistyped or not allowed, since an empty answer about it would read as good news. */
  ownNamespace(): Promise<KubeObject | undefined> {
    return this.cluster.reads.get('namespaces', this.cluster.namespace).catch((error: unknown) => {
      if (!isDenial(error) || (error instanceof Refusal && error.rule === 'ALLOWED_NAMESPACES')) throw error;
      return undefined;
    });
  }

  /** Undefined if the cluster does not serve the kind. */
  async typeOf(place: Place): Promise<ResourceType | undefined> {
    const group = groupOfReference(place);
    const type = await this.cluster.types
      .one(group ? `${place.kind}.${group}` : place.kind)
      .catch(ignoring(InputError));
    return type && isOfType(type, place) ? type : undefined;
  }

  add(object: KubeObject): void {
    this.seen.set(referenceId(referenceOf(object)), object);
  }

  /** Of everything that was read so far, and of `others`, which take the place of those with their names. */
  graph(others: readonly KubeObject[] = []): Graph {
    return new Graph([...this.seen.values(), ...others], (object) => {
      const masked = this.cluster.redacted(object);
      return isKubeObject(masked) ? masked : { apiVersion: object.apiVersion, kind: object.kind };
    });
  }

  /** The namespace that goes without saying. */
  private get home(): string {
    return typeof this.scope === 'string' ? this.scope : this.cluster.namespace;
  }

  /** The names of the definitions are a quick read, and resolve from the cache. Discovery starts a process each time. */
  private async customTypeNames(): Promise<string[]> {
    const { reads, types } = this.cluster;
    const definitions = await reads
      .list('customresourcedefinitions', { namesOnly: true })
      .catch(ignoring(Refusal, 'Forbidden'));
    if (!definitions) {
      return (await types.all()).flatMap(({ plural, group }) => (isCustomGroup(group) ? `${plural}.${group}` : []));
    }
    const names = definitions.map(nameOf);
    return names.some((name) => name.endsWith('.openshift.io')) ? [...new Set([...names, ...OPENSHIFT_TYPES])] : names;
  }

  private failed(what: string, error: unknown): undefined {
    const gap = gapFor(error);
    this.firstError ??= error;
    this.hasFailures ||= !isDenial(error);
    return this.skip(what, gap);
  }

  private async readObject(reference: Reference, isExplained: boolean): Promise<Lookup> {
    const type = await this.typeOf(reference);
    try {
      const object = type && (await this.cluster.reads.get(type, reference.name, reference.namespace));
      if (!object) this.absent.add(referenceId(reference));
      else {
        this.add(object);
        // An owner of a custom kind may turn out to have no namespace.
        if (namespaceOf(object) !== reference.namespace) this.seen.set(referenceId(reference), object);
      }
      return object;
    } catch (error) {
      if (isExplained && isDenial(error)) return undefined;
      // A spec may name what no object could be called.
      if (!hasReason(error, 'NotFound') && !(error instanceof InputError)) throw error;
      this.absent.add(referenceId(reference));
      return MISSING;
    }
  }

  private async readList(type: ResourceType, namespace: string | undefined, request: ListRequest): Promise<Listed> {
    const { labelSelector, fieldSelector, metadataOnly, namesOnly, firstChunkOnly, isOptional, enough } = request;
    const what = `${request.what ?? typeName(type)}${namespace && namespace !== this.home ? ` in ${namespace}` : ''}`;
    const isWhole = !labelSelector && !fieldSelector && !namesOnly;
    let room = firstChunkOnly ? 0 : BUDGETS[this.purpose].listed;
    let served = true;

    // The policy judges such a list for each allowed namespace.
    const pause = (): Promise<void> | undefined => (namespace === undefined ? giveWay() : undefined);

    /** Says whether it got all. */
    const read = async (listing: Listing, objects: KubeObject[]): Promise<boolean | undefined> => {
      // Where RBAC forbids one namespace of several, its listing ends without a chunk.
      let gap: string | undefined = Gap.rbac;
      for await (const { entries, next } of listing.chunks({ labelSelector, fieldSelector, metadataOnly, namesOnly })) {
        this.watch.progress();
        for (const { object } of entries) objects.push(object);
        room -= entries.length;
        gap = next && room <= 0 ? Gap.size : undefined;
        if (gap) break;
      }
      if (gap) return this.skip(`some ${what}`, gap);
      this.finished.push({ listing, isWhole });
      await pause();
      if (listing.covers() || objects.some((each) => nameOf(each) === enough)) return true;
      return this.skip(`some ${what}`, listing.isPartlyForbidden() ? Gap.rbac : Gap.policy);
    };
    const unlessUnserved = (error: unknown): true => {
      if (!isOptional || !isUnserved(error)) throw error;
      served = false;
      return true;
    };

    await pause();
    const listings = await this.attempt(what, () => this.cluster.reads.listings([type], namespace ?? ALL_NAMESPACES));
    const parts = (listings ?? []).map((listing) => ({ listing, objects: new Array<KubeObject>() }));
    const answers = await Promise.all(
      parts.map(({ listing, objects }) =>
        this.slots.lists.run(async () => {
          await pause();
          return this.attempt(what, () => read(listing, objects).catch(unlessUnserved));
        }),
      ),
    );
    const objects = parts.flatMap((part) => part.objects);
    for (const object of namesOnly ? [] : objects) {
      if (!metadataOnly || !this.seen.has(referenceId(referenceOf(object)))) this.add(object);
    }
    const complete = listings !== undefined && answers.every(Boolean);
    if (isWhole && !complete) this.incomplete.push({ type, namespace });
    return { objects, complete, served, covers: complete && parts.some(({ listing }) => covers(listing, namespace)) };
  }
}
