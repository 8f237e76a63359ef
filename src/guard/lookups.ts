// The unjudged reads that the policy and the masker are handed, to find a pod's parents and the secrets that it may print.
import { PerCall } from '../collections.ts';
import { ignoring } from '../errors.ts';
import { isSameCluster } from '../journal/cluster.ts';
import type { Learning } from '../masking/learning/learning.ts';
import { secretReferences } from '../masking/learning/pod-secrets.ts';
import { isKind } from '../model/kinds.ts';
import { type KubeObject, nameOf, namespaceOf } from '../model/object.ts';
import { isCoreType } from '../model/resource-type.ts';
import { templateOf } from '../model/workloads.ts';
import type { Target } from '../policy/action.ts';
import type { Call } from './call.ts';
import { replayedVersions, storedList, storedObject, storedVersions } from './internal-reads.ts';

const MOST_JOURNALED = { limit: 200, maxBytes: 32_000_000 };

const lookups = new PerCall<Learning>();
const pods = new PerCall<Promise<KubeObject[]>>();

async function journaledSecrets({ runtime, connection, request }: Call, namespace: string): Promise<KubeObject[]> {
  if (!runtime.journal) return [];
  const cluster = await runtime.identityOf(connection);
  const query = { namespace, secretsOnly: true, signal: request.signal, ...MOST_JOURNALED };
  const { entries } = await runtime.journal.list(query, (entry) =>
    (isSameCluster(entry.cluster, cluster) ? entry.changes : [])
      .filter((change) => change.namespace === namespace && isCoreType(change.type, 'secrets'))
      .flatMap(({ before, after }) => [before ?? [], after ?? []].flat()),
  );
  return entries.flat();
}

/** With no name, all those of the namespace. RBAC may allow a get and no list, or the reverse. */
async function readablePods(own: Learning, namespace: string, name: string | undefined): Promise<KubeObject[]> {
  const pod = name && (await own.get('pods', namespace, name).catch(ignoring('Forbidden', 'NotFound')));
  if (pod) return [pod];
  const fieldSelector = name && `metadata.name=${name}`;
  return (await own.list('pods', namespace, { fieldSelector }).catch(ignoring('Forbidden'))) ?? [];
}

/**
 * Masking must not be weaker for a person who may not read Secrets, so the server reads them with its own account.
 * A mask can confirm a guess, and `owner` may come from a manifest that the person wrote. So only a stored pod, which
 * the person may read, decides which Secrets those are. For a workload, any pod of its namespace does.
 */
async function asServer(call: Call, owner: KubeObject, secret: string): Promise<Learning | undefined> {
  const [namespace = '', name] = [namespaceOf(owner), isKind(owner, 'Pod') ? nameOf(owner) : undefined];
  const isNamed = [namespace, name ?? 'any'].every((each) => /^[a-z\d][a-z\d.-]*$/.test(each));
  if (!call.request.caller.person || !isNamed) return undefined;
  const stored = await pods.get(call, `${namespace}/${name ?? ''}`, () =>
    readablePods(lookupsOf(call), namespace, name),
  );
  const used = stored.flatMap((pod) => [...secretReferences(templateOf(pod).spec)]);
  if (!used.some((each) => each.name === secret)) return undefined;
  return lookups.get(call, 'as the server', () => lookupsOf(call.with({ caller: { remote: true } })));
}

export function lookupsOf(call: Call): Learning {
  return lookups.get(call, '', () => newLookups(call));
}

function newLookups(call: Call): Learning {
  const { masker, request, settings, types } = call;
  const all = async (type: Target['type'] | string, namespace: string | undefined): Promise<Target> => ({
    type: typeof type === 'string' ? await types.one(type) : type,
    namespace,
  });
  return {
    masker,
    isNeeded: settings.MASK_SECRETS || settings.AUDIT_LOG !== undefined,
    signal: request.signal,
    note: request.note,
    typeOf: (object) => types.ofObject(object),
    get: async (type, namespace, name) => storedObject(call, { ...(await all(type, namespace)), name }),
    list: async (type, namespace, options) => storedList(call, await all(type, namespace), options),
    async versionsOf(secret) {
      const target = { ...(await all('secrets', namespaceOf(secret))), name: nameOf(secret) };
      return (await storedVersions(call, target, secret)).map(({ object }) => object);
    },
    replayed: async (namespace) =>
      (await replayedVersions(call, await all('secrets', namespace))).versions.map(({ object }) => object),
    journaled: (namespace) => journaledSecrets(call, namespace),
    asServer: (owner, secret) => asServer(call, owner, secret),
  };
}
