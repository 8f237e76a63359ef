// Helm's own dry run renders the chart, but sends none of its writes. Here they are sent, as dry runs of kubectl.
import { mapConcurrently } from '../../concurrency.ts';
import { hasProblem } from '../../errors.ts';
import { digestOf, stringifyJson } from '../../json.ts';
import { invocation } from '../../kubectl/invocation.ts';
import { parseObjects, reportedIn, splitErrors } from '../../kubectl/messages.ts';
import { type KubeObject, nameOf, namespaceOf, versionOf } from '../../model/object.ts';
import { definesType, isCoreType, referenceTo } from '../../model/resource-type.ts';
import type { Target } from '../../policy/action.ts';
import { lenient } from '../../shape.ts';
import { targetOf } from '../changes.ts';
import type { ResolvedObject } from '../manifests.ts';
import type { CommandResult } from '../planning.ts';
import { isProjected } from '../projection.ts';
import { HELM_MANAGER } from './conflicts.ts';
import type { Patch } from './patches.ts';
import { type HelmRun, noteUnchecked } from './run.ts';

const BATCHES_AT_ONCE = 4;

/** One object as Helm sends it. */
export interface ObjectWrite extends ResolvedObject {
  method: 'apply' | 'create' | 'patch' | 'delete';
  live: KubeObject | undefined;
  patch?: Patch;
}

/** What the API server would store, for each write that it accepted. */
export type Accepted = Map<ObjectWrite, KubeObject>;

function send({ planning }: HelmRun, writes: ObjectWrite[], output: 'json' | 'name'): Promise<CommandResult> {
  const [{ method, patch } = { method: 'create' }] = writes;
  const writing = { output, 'field-manager': HELM_MANAGER, 'show-managed-fields': true };
  const flags = {
    apply: { ...writing, validate: 'false', 'server-side': true, 'force-conflicts': true },
    create: { ...writing, validate: 'false' },
    patch: { ...writing, type: patch?.type, 'patch-file': patch && planning.scratch.file(stringifyJson(patch.body)) },
    delete: { output: 'name' },
  }[method];
  const sent = writes.map(({ object, type, name = '', namespace }) =>
    method === 'patch' || method === 'delete' ? referenceTo(type, name, namespace) : object,
  );
  const command = invocation('kubectl', method, [], { ...flags, 'dry-run': 'server', filename: '-' });
  return planning.tryCommand(command, sent.map(stringifyJson).join('\n'));
}

/** kubectl takes many objects at once, but only one patch. */
function batchesOf(writes: ObjectWrite[]): ObjectWrite[][] {
  const by = (method: ObjectWrite['method']): ObjectWrite[] => writes.filter((write) => write.method === method);
  const batches = [by('apply'), by('create'), by('delete'), ...by('patch').map((write) => [write])];
  return batches.filter((batch) => batch.length > 0);
}

function acceptedOf(batch: ObjectWrite[], stdout: string): Accepted {
  const printed = stdout.startsWith('{') ? parseObjects(stdout) : [];
  const keyOf = (object: KubeObject): string =>
    `${object.apiVersion}/${object.kind}/${namespaceOf(object)}/${nameOf(object)}`;
  const results = new Map(printed.map((object) => [keyOf(object), object]));
  return new Map(
    batch.flatMap((write) => {
      const result = results.get(keyOf(write.object));
      return result ? [[write, result]] : [];
    }),
  );
}

interface DryRunVerdict {
  accepted: Accepted;
  refused: ObjectWrite[];
  result: CommandResult;
}

/** After a failure, the objects that pass are sent again. */
async function judge(run: HelmRun, batch: ObjectWrite[]): Promise<DryRunVerdict> {
  const basis = digestOf(batch.map(({ method, object, patch, live }) => [method, object, patch, versionOf(live)]));
  const result = await run.planning.tryOnce(basis, () => send(run, batch, 'json'));
  if (!result.error) return { accepted: acceptedOf(batch, result.stdout), refused: [], result };
  const passing = batch.length > 1 ? reportedIn((await send(run, batch, 'name')).stdout, batch) : [];
  const accepted = acceptedOf(passing, passing.length > 0 ? (await send(run, passing, 'json')).stdout : '');
  return { accepted, refused: batch.filter((write) => !passing.includes(write)), result };
}

/** A dry run stores nothing, so the API server cannot even look at an object in a new namespace or of a new kind. */
function missingFor({ type, namespace }: ObjectWrite, created: readonly Target[]): 'namespace' | 'kind' | undefined {
  if (created.some((other) => isCoreType(other.type, 'namespaces') && other.name === namespace)) return 'namespace';
  return created.some((other) => definesType(other, type)) ? 'kind' : undefined;
}

const prerequisitesOf = lenient({
  roleRef: { kind: 'text', name: 'string' },
  spec: { serviceAccountName: 'string', priorityClassName: 'string', runtimeClassName: 'string' },
});

/** Whether a refusal may end once another write of the same operation is stored. */
function waitsFor({ object, type }: ObjectWrite, other: ObjectWrite, { stderr }: CommandResult): boolean {
  const { kind } = other.type;
  if (definesType(other, type)) return true;
  if (kind === 'ResourceQuota' || kind === 'LimitRange') return /exceeded quota|failed quota|usage per/.test(stderr);
  const { roleRef, spec } = prerequisitesOf(object);
  const named = {
    [roleRef.kind]: roleRef.name,
    ServiceAccount: spec.serviceAccountName,
    PriorityClass: spec.priorityClassName,
    RuntimeClass: spec.runtimeClassName,
  }[kind];
  return named !== undefined && named === other.name && /\((NotFound|Forbidden)\)/.test(stderr);
}

/** Why a failed dry run does not show that the write would fail, or nothing if it does. */
function excuseFor(run: HelmRun, { stderr, error }: CommandResult): string | undefined {
  const errors = splitErrors(stderr);
  const all = (pattern: RegExp): boolean => errors.length > 0 && errors.every((line) => pattern.test(line));
  if (all(/does not support dry run/)) return 'an admission webhook does not support dry runs.';
  return run.dryRun && hasProblem(error, 'RBAC denial')
    ? 'RBAC forbids you this write, so the real one would fail. It was checked only on the client.'
    : undefined;
}

/**
 * Throws where the real write would fail. `excuse` lets any failure pass instead, and says why it may not happen.
 * What the API server could not judge is noted in `run`.
 */
export async function tryWrites(
  run: HelmRun,
  writes: ObjectWrite[],
  { among, excuse }: { among: ObjectWrite[]; excuse?: string | undefined },
): Promise<Accepted> {
  const { planning } = run;
  const created = [...among.filter(({ live }) => !live), ...planning.earlier.filter(({ before }) => !before)];
  for (const missing of ['namespace', 'kind']) {
    const blocked = writes.filter((write) => missingFor(write, created) === missing);
    noteUnchecked(run, blocked, `the ${missing} does not exist yet.`);
  }
  const projected = writes.filter((write) => isProjected(planning, write));
  noteUnchecked(run, projected, 'an earlier step has yet to change it.');
  const sendable = writes.filter((write) => !missingFor(write, created) && !projected.includes(write));
  const all: Accepted = new Map();
  const verdicts = await mapConcurrently(batchesOf(sendable), BATCHES_AT_ONCE, (batch) => judge(run, batch));
  for (const { accepted, refused, result } of verdicts) {
    for (const [write, object] of accepted) all.set(write, object);
    if (!result.error) continue;
    // The error may quote an object that lies outside the limits.
    const updates = refused.filter(({ live, method }) => live && method !== 'delete');
    run.planning.check(updates.map((write) => ({ verb: 'update', ...targetOf(write) })));
    const needsAnother =
      refused.length > 0 && refused.every((write) => among.some((other) => waitsFor(write, other, result)));
    const [said] = result.error.message.split('\n', 1);
    const reason =
      excuseFor(run, result) ??
      (needsAnother ? 'it needs another object that this operation writes first.' : excuse && `${excuse} (${said})`);
    if (!reason) throw result.error;
    noteUnchecked(run, refused, reason);
  }
  return all;
}

/** An object that will be deleted and created anew: only its validity can be judged while the old one exists. */
export async function tryReplacements(run: HelmRun, writes: ObjectWrite[]): Promise<void> {
  if (writes.length === 0) return;
  const { stderr, error } = await send(run, writes, 'name');
  if (error && /is invalid|\(BadRequest\)|denied the request|denied request/.test(stderr)) throw error;
}
