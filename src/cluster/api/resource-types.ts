import { InputError } from '../../errors.ts';
import { type KubeObject, type ResourceType, splitApiVersion } from '../../kubernetes.ts';
import { parseTable } from '../../output/format.ts';
import { checkTypeName } from '../../policy/names.ts';
import type { Call } from '../call.ts';
import { failure, invocation, launch } from '../process/launch.ts';

const DISCOVERY_MILLISECONDS = 600_000;

function builtIn(apiVersion: string, namespaced: boolean, list: string): ResourceType[] {
  return list.split(/,\s+/).map((entry) => {
    const [kind = '', plural = '', ...shortNames] = entry.split(' ');
    return { kind, plural, shortNames, namespaced, categories: [], ...splitApiVersion(apiVersion) };
  });
}

/** Types that every supported cluster has, so that everyday calls need no discovery. A test checks them. */
export const BUILT_IN_TYPES: ResourceType[] = [
  ...builtIn(
    'v1',
    true,
    `Pod pods po, Service services svc, ConfigMap configmaps cm, Secret secrets, Event events ev,
    Endpoints endpoints ep, PersistentVolumeClaim persistentvolumeclaims pvc, ServiceAccount serviceaccounts sa,
    ResourceQuota resourcequotas quota, LimitRange limitranges limits, ReplicationController replicationcontrollers rc`,
  ),
  ...builtIn('v1', false, 'Node nodes no, Namespace namespaces ns, PersistentVolume persistentvolumes pv'),
  ...builtIn(
    'apps/v1',
    true,
    `Deployment deployments deploy, ReplicaSet replicasets rs, StatefulSet statefulsets sts,
    DaemonSet daemonsets ds, ControllerRevision controllerrevisions`,
  ),
  ...builtIn('batch/v1', true, 'Job jobs, CronJob cronjobs cj'),
  ...builtIn('autoscaling/v2', true, 'HorizontalPodAutoscaler horizontalpodautoscalers hpa'),
  ...builtIn('policy/v1', true, 'PodDisruptionBudget poddisruptionbudgets pdb'),
  ...builtIn('networking.k8s.io/v1', true, 'Ingress ingresses ing, NetworkPolicy networkpolicies netpol'),
  ...builtIn('networking.k8s.io/v1', false, 'IngressClass ingressclasses'),
  ...builtIn('discovery.k8s.io/v1', true, 'EndpointSlice endpointslices'),
  ...builtIn('storage.k8s.io/v1', false, 'StorageClass storageclasses sc'),
  ...builtIn('rbac.authorization.k8s.io/v1', true, 'Role roles, RoleBinding rolebindings'),
  ...builtIn('rbac.authorization.k8s.io/v1', false, 'ClusterRole clusterroles, ClusterRoleBinding clusterrolebindings'),
  ...builtIn('apiextensions.k8s.io/v1', false, 'CustomResourceDefinition customresourcedefinitions crd crds'),
];

/** kubectl prefers Kubernetes' own groups when two types share a name. */
function rank({ group }: ResourceType): number {
  return group === '' ? 0 : !group.includes('.') || group.endsWith('.k8s.io') ? 1 : 2;
}

/** Reads `name`, `name.group` and `name.version.group`, where the name is a plural, a kind or a short name. */
function findType(types: readonly ResourceType[], spelling: string): ResourceType | undefined {
  const [name = '', ...suffix] = spelling.toLowerCase().split('.');
  const named = [
    ...types.filter((type) => type.plural === name || type.kind.toLowerCase() === name),
    ...types.filter((type) => type.shortNames.includes(name)),
  ];
  const group = suffix.join('.');
  const inGroup =
    named.find((type) => !group || type.group === group) ?? named.find((type) => type.group.startsWith(`${group}.`));
  const [version = '', ...rest] = suffix;
  const versioned = /^v\d+((alpha|beta)\d+)?$/.test(version) && named.find((type) => type.group === rest.join('.'));
  return inGroup ?? (versioned ? { ...versioned, version } : undefined);
}

const BUILT_IN_BY_NAME = new Map(
  BUILT_IN_TYPES.flatMap((type) =>
    [type.plural, type.kind.toLowerCase(), ...type.shortNames].map((name) => [name, type] as const),
  ),
);

/** Resolves the spellings of resource types. What it does not know yet it asks the cluster, so new kinds are found. */
export class ResourceTypes {
  private fresh: Promise<ResourceType[]> | undefined;

  constructor(private readonly call: Call) {}

  async one(spelling: string): Promise<ResourceType> {
    const [type, ...others] = await this.resolve(spelling);
    if (!type || others.length > 0) throw new InputError(`"${spelling}" stands for several resource types. Give one.`);
    return type;
  }

  /** One type, or all those of a category such as `all`. */
  async resolve(spelling: string): Promise<ResourceType[]> {
    const everyday = BUILT_IN_BY_NAME.get(checkTypeName(spelling).toLowerCase());
    if (everyday) return [everyday];
    const found = await this.lookUp((types) => {
      const type = findType(types, spelling);
      const members = type ? [type] : types.filter(({ categories }) => categories.includes(spelling.toLowerCase()));
      return members.length > 0 ? members : undefined;
    });
    if (found) return found;
    throw new InputError(
      `error: the server doesn't have a resource type "${spelling}". list_api_resources lists the types.`,
    );
  }

  async ofObject({ apiVersion, kind }: KubeObject): Promise<ResourceType | undefined> {
    const { group, version } = splitApiVersion(apiVersion);
    const type = await this.lookUp((types) =>
      types.find((candidate) => candidate.group === group && candidate.kind === kind),
    );
    return type && { ...type, version };
  }

  /** Every type that the cluster serves right now. */
  all(): Promise<ResourceType[]> {
    return (this.fresh ??= this.discover());
  }

  /** Runs a read with the named types, and once more if they turn out to have changed since they were discovered. */
  async retryingStale<T>(read: () => Promise<T>): Promise<T> {
    try {
      return await read();
    } catch (error) {
      const stale = error instanceof Error && error.message.includes('could not find the requested resource');
      if (!stale || this.fresh) throw error;
      await this.all();
      return read();
    }
  }

  private async lookUp<T>(find: (types: readonly ResourceType[]) => T | undefined): Promise<T | undefined> {
    const { context, revision } = this.call.connection;
    const known = this.call.host.discovered.get(context);
    const cached = known?.revision === revision && Date.now() < known.expires ? known.types : [];
    return find(BUILT_IN_TYPES) ?? find(cached) ?? find(await this.all());
  }

  private async discover(): Promise<ResourceType[]> {
    const command = invocation('kubectl', 'api-resources', [], { output: 'wide' });
    const result = await launch(this.call, command);
    const { headers, rows } = parseTable(result.stdout);
    // One broken aggregated API makes kubectl fail, though it still lists all the others.
    if (rows.length === 0) throw failure(this.call, command, result);
    const types = rows.map((row) => {
      const cell = (header: string): string => row[headers.indexOf(header)] ?? '';
      const list = (header: string): string[] => cell(header).split(',').filter(Boolean);
      return {
        plural: cell('NAME'),
        kind: cell('KIND'),
        ...splitApiVersion(cell('APIVERSION')),
        namespaced: cell('NAMESPACED') === 'true',
        shortNames: list('SHORTNAMES'),
        categories: list('CATEGORIES'),
      };
    });
    types.sort((a, b) => rank(a) - rank(b));
    const { context, revision } = this.call.connection;
    this.call.host.discovered.set(context, { types, revision, expires: Date.now() + DISCOVERY_MILLISECONDS });
    return types;
  }
}
