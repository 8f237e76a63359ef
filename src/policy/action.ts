import { READ_VERBS, type WRITE_VERBS } from '../config/policy-file.ts';
import { assumedType, isCoreType, type ResourceType, type Target } from '../model/resource-type.ts';

export type Verb = (typeof READ_VERBS)[number] | (typeof WRITE_VERBS)[number];

/** Helm releases are not API objects. Policy rules name them by this made-up type. */
export const HELM_RELEASES = assumedType('helm.sh/v1', 'Release');

/** kubectl_can_i is judged as a read of this type, in the namespace that it asks about. */
export const ACCESS_REVIEWS = assumedType('authorization.k8s.io/v1', 'SubjectAccessReview');

/** What Prometheus holds is not an API object either. */
export const METRICS = assumedType('kubegate/v1', 'Metrics', 'metrics');

/** The verbs that reach into a pod. */
export const POD_VERBS: readonly Verb[] = ['logs', 'exec', 'port-forward'];

export type { Target };

/** The same for every version of a type. */
export function targetId({ type, name, namespace }: Target): string {
  return `${type.group}/${type.kind}/${namespace ?? ''}/${name ?? ''}`;
}

/** A workload that owns a pod, directly or not, or a Service that selects it. */
export interface Parent {
  /** Absent for an owner that could not be looked up, and that can only be of a custom type. */
  type?: ResourceType | undefined;
  name?: string | undefined;
  /** It could not be looked up, or it has only some of the pods that the action may reach. */
  uncertain?: boolean;
}

/** One thing that a command or an API request really does. Limits and policy judge these, not tool arguments. */
export interface Action extends Target {
  verb: Verb;
  dryRun?: boolean;
  /** For logs, exec and port-forward: what the pod belongs to. Without it, the pod may belong to anything. */
  parents?: readonly Parent[];
  /** For the get of a Secret whose values are copied: the namespace that they go to. */
  copiedTo?: string | undefined;
}

const READING: ReadonlySet<Verb> = new Set(READ_VERBS);

export function isWriteVerb(verb: Verb): boolean {
  return !READING.has(verb);
}

export function changesCluster(action: Action): boolean {
  return isWriteVerb(action.verb) && !action.dryRun;
}

/** Whether namespace limits apply to the type. A Namespace object counts as lying in itself. */
export function liesInNamespace(type: ResourceType): boolean {
  return type.namespaced || isCoreType(type, 'namespaces');
}

export function homeNamespace({ type, name, namespace }: Target): string | undefined {
  if (isCoreType(type, 'namespaces')) return name;
  return type.namespaced ? namespace : undefined;
}

export function resourceName({ plural, group }: ResourceType): string {
  return group ? `${plural}.${group}` : plural;
}

export function describeAction({ verb, type, name, namespace, copiedTo }: Action): string {
  const resource = resourceName(type);
  const place = namespace ? ` in namespace ${namespace}` : ' in all namespaces';
  const purpose = copiedTo ? ` for a copy in namespace ${copiedTo}` : '';
  return `${verb} ${name ? `${resource}/${name}` : resource}${type.namespaced ? place : ''}${purpose}`;
}
