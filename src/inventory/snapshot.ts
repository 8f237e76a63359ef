import { groupBy } from '../collections.ts';
import { type EventRow, eventRow } from '../model/events.ts';
import { Graph } from '../model/graph.ts';
import { groupOf, isKind, type Kind, ofKind, type Workload } from '../model/kinds.ts';
import type { Event, Kinds, LabelSelector, Pod } from '../model/kubernetes.ts';
import { LabelIndex } from '../model/label-index.ts';
import { labelsOf, matchesSelector } from '../model/labels.ts';
import { createdAt, type KubeObject, namespaceOf, uidOf } from '../model/object.ts';
import { Ownership } from '../model/ownership.ts';
import { isLive } from '../model/pods.ts';
import { type Reference, referenceId, refersTo } from '../model/references.ts';
import { isCustomGroup } from '../model/resource-type.ts';
import { secondsBetween } from '../model/time.ts';
import { templateOf } from '../model/workloads.ts';

export const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet', 'CronJob', 'Job', 'ReplicaSet'] as const;

/** The API server's own word that an object does not exist. What was hidden or not read is `undefined` instead. */
export const MISSING = Symbol('missing');
export type Lookup = KubeObject | typeof MISSING | undefined;

type ContainerEvent = EventRow & { container: string | undefined };

export interface Contents {
  /** When it was read, as a timestamp. */
  time: string;
  isEveryNamespace?: boolean;
  /** What the lists gave, events included. */
  objects: readonly KubeObject[];
  /** The namespaces that were listed by name alone. */
  namespaces?: ReadonlySet<string>;
  /** The answers for single objects, by `referenceId`. */
  lookups?: ReadonlyMap<string, Lookup>;
  /** Whether the objects of a kind in a namespace are all there. */
  isComplete(kind: Kind, namespace?: string): boolean;
}

/** The cluster at one moment, indexed for the rules. */
export class Snapshot extends Ownership {
  private readonly byKind: Map<string, KubeObject[]>;
  private readonly byPlace: Map<string, KubeObject[]>;
  private readonly events: Map<string, Event[]>;
  private livePods: LabelIndex<Pod> | undefined;
  private topWorkloads: LabelIndex<Workload> | undefined;
  private relations: Graph | undefined;

  constructor(readonly contents: Contents) {
    const looked = [...(contents.lookups?.values() ?? [])].filter((object) => typeof object === 'object');
    super([...contents.objects.filter((object) => !isKind(object, 'Event')), ...looked]);
    this.byKind = groupBy(this.objects, ({ kind }) => kind);
    this.byPlace = groupBy(this.objects, (object) => `${object.kind}/${namespaceOf(object)}`);
    this.events = groupBy(ofKind(contents.objects, 'Event'), (event) => event.involvedObject.uid ?? 'none');
  }

  get graph(): Graph {
    return (this.relations ??= new Graph(this.objects));
  }

  all<K extends Kind>(...kinds: K[]): Kinds[K][] {
    return kinds.flatMap((kind) => ofKind(this.byKind.get(kind) ?? [], kind));
  }

  hasNamespace(name: string): boolean {
    return this.contents.namespaces?.has(name) || this.find({ kind: 'Namespace', name }) !== undefined;
  }

  custom({ kind, group }: { kind: string; group: string }): KubeObject[] {
    return (this.byKind.get(kind) ?? []).filter((object) => groupOf(object) === group);
  }

  /** The objects of these kinds in the same namespace as `neighbour`. */
  beside<K extends Kind>(neighbour: KubeObject, ...kinds: K[]): Kinds[K][] {
    return kinds.flatMap((kind) => ofKind(this.byPlace.get(`${kind}/${namespaceOf(neighbour)}`) ?? [], kind));
  }

  children<K extends Kind>(owner: KubeObject, kind: K): Kinds[K][] {
    return ofKind(this.childrenOf(owner), kind);
  }

  /** The live pods beside `neighbour` that match. */
  podsMatching(neighbour: KubeObject, selector: LabelSelector): Pod[] {
    this.livePods ??= new LabelIndex(this.all('Pod').filter(isLive), labelsOf);
    return this.livePods.matching(neighbour, selector);
  }

  /** The workloads whose pods would match, whether or not they have any now. */
  workloadsMatching(neighbour: KubeObject, selector: LabelSelector): Workload[] {
    this.topWorkloads ??= new LabelIndex(
      this.all(...WORKLOADS).filter((each) => this.workloadOf(each) === each),
      (workload) => labelsOf(templateOf(workload)),
    );
    return this.topWorkloads.matching(neighbour, selector);
  }

  /** Whether no pod matches or is meant to, as far as can be known for certain. */
  nothingMatches(neighbour: KubeObject, selector: LabelSelector): boolean {
    const kinds = ['Pod', 'Deployment', 'StatefulSet'] as const;
    // Such as a DeploymentConfig or an Argo Rollout that is scaled to zero, whose template only its revisions show.
    const isAtRest = (revision: Workload): boolean =>
      isCustomGroup(groupOf(this.workloadOf(revision))) &&
      matchesSelector(labelsOf(templateOf(revision)), selector) &&
      !this.podsOf(this.workloadOf(revision)).some(isLive);
    return (
      kinds.every((kind) => this.contents.isComplete(kind, namespaceOf(neighbour))) &&
      this.workloadsMatching(neighbour, selector).length === 0 &&
      this.podsMatching(neighbour, selector).length === 0 &&
      !this.beside(neighbour, 'ReplicaSet', 'ReplicationController').some(isAtRest)
    );
  }

  lookUp(reference: Reference): Lookup {
    // ConfigMaps and Secrets are listed without their keys, so their lists answer no reference.
    const listed = refersTo(reference, 'ConfigMap', 'Secret') ? undefined : this.find(reference);
    return listed ?? this.contents.lookups?.get(referenceId(reference));
  }

  found(references: readonly Reference[]): KubeObject[] {
    return references.map((reference) => this.lookUp(reference)).filter((object) => typeof object === 'object');
  }

  missing<T extends Reference>(references: readonly T[]): T[] {
    return references.filter((reference) => this.lookUp(reference) === MISSING);
  }

  /** The newest event about the object whose reason and message, joined by a colon, match. */
  lastEvent(object: KubeObject, pattern: RegExp, container?: string): ContainerEvent | undefined {
    return (this.events.get(uidOf(object)) ?? [])
      .map((event) => ({ ...eventRow(event), container: /\{(.+)\}/.exec(event.involvedObject.fieldPath ?? '')?.[1] }))
      .filter((event) => pattern.test(`${event.reason}: ${event.message}`))
      .filter((event) => !container || event.container === container)
      .sort((a, b) => a.lastTimestamp.localeCompare(b.lastTimestamp))
      .at(-1);
  }

  secondsSince(time: string | undefined): number {
    return secondsBetween(time, this.contents.time);
  }

  ageOf(object: KubeObject): number {
    return this.secondsSince(createdAt(object));
  }
}
