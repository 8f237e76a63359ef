// The one way to read for a caller: authorize, fetch, mask.
import { stripVTControlCharacters } from 'node:util';
import type { StreamOptions } from '../backend/backend.ts';
import { PerCall } from '../collections.ts';
import { giveWay } from '../concurrency.ts';
import { at, type Json, type JsonObject, parseJson } from '../json.ts';
import { type Chunk, type ListEntry, inOwnChunks, type ListOptions } from '../model/lists.ts';
import { type KubeObject, nameOf, namespaceOf } from '../model/object.ts';
import { isCoreType } from '../model/resource-type.ts';
import { LineBlocks } from '../output/log-stream.ts';
import { type HiddenLevels, LevelFinder } from '../output/logs/hidden-levels.ts';
import type { WriteRequest } from '../plan/plan.ts';
import { type Action, homeNamespace, type Parent, type Target } from '../policy/action.ts';
import { matchesAnyCase } from '../policy/glob.ts';
import { PodParents } from '../policy/parents.ts';
import type { Call } from './call.ts';
import { readClient, type ReadClient } from './client.ts';
import { type CommandOutput, type OutputOptions, runMasked } from './kubectl-output.ts';
import { lookupsOf } from './lookups.ts';
import { maskEntries, maskObject, maskOfPod, noteSuspectValues } from './masking.ts';
import { noteNamespaceLimit } from './namespaces.ts';

const MANY_ENTRIES = 100;

function authorized(call: Call, actions: Action[]): ReadClient {
  call.gate.authorize(actions);
  return readClient(call);
}

/** An answer that is no object, masked by its shape and by what the call has learned. */
export async function readJson(
  call: Call,
  actions: Action[],
  question: { path: string; review?: Json } | { prometheus: string },
): Promise<Json> {
  const client = authorized(call, actions);
  if ('prometheus' in question) return call.masker.value(await client.askPrometheus(question.prometheus));
  const { path, review } = question;
  return call.masker.value(review ? await client.review(path, review) : parseJson(await client.getPath(path)));
}

export async function readObject(call: Call, target: Target & { name: string }): Promise<KubeObject> {
  const object = await authorized(call, [{ verb: 'get', ...target }]).get(target);
  noteSuspectValues(call, object);
  return maskObject(call, object);
}

async function masked(call: Call, entries: ListEntry[]): Promise<ListEntry[]> {
  if (entries.length > MANY_ENTRIES) await giveWay();
  await maskEntries(call, entries);
  return entries;
}

/**
 * Reads a list that holds more than the caller may see, and judges each object before anything else sees it. What lies
 * outside ALLOWED_NAMESPACES, or outside `namespaces`, goes without a note, which would tell that a selector matched there.
 */
export async function* readVisible(
  call: Call,
  target: Target,
  options: ListOptions,
  namespaces?: ReadonlySet<string>,
): AsyncGenerator<ListEntry[]> {
  const { gate, request, runtime } = call;
  const action: Action = { verb: 'get', ...target };
  const open = [...(namespaces ?? [])]
    .map((namespace) => ({ ...action, namespace }))
    .filter((each) => gate.allows(each));
  if (open.length > 0) gate.authorize(open);
  const whole = new Set<string | undefined>(open.map(({ namespace }) => namespace));
  const reading = ({ object }: ListEntry): Action => ({
    verb: 'get',
    type: target.type,
    name: nameOf(object),
    namespace: namespaceOf(object),
  });
  const isInScope = (entry: ListEntry): boolean => {
    const home = homeNamespace(reading(entry));
    if (namespaces) return namespaces.has(home ?? '');
    return home === undefined || matchesAnyCase(runtime.limits.namespaces ?? ['*'], home);
  };
  const isOpen = ({ object }: ListEntry): boolean => whole.has(namespaceOf(object));
  const fromStart = { ...options, token: undefined, firstChunkSize: undefined };

  for await (const chunk of readClient(call).list(target, fromStart)) {
    const inScope = chunk.entries.filter(isInScope);
    const entries = inScope.filter((entry) => isOpen(entry) || gate.allows(reading(entry)));
    if (entries.length < inScope.length) {
      request.note(`Some ${target.type.plural} are not shown, because a limit or the policy hides them.`);
    }
    gate.authorize(entries.filter((entry) => !isOpen(entry)).map(reading));
    yield await masked(call, entries);
  }
}

export async function* readList(call: Call, target: Target, options: ListOptions): AsyncGenerator<Chunk> {
  if (call.gate.authorizeWhole({ verb: 'get', ...target })) {
    for await (const chunk of readClient(call).list(target, options)) {
      yield { ...chunk, entries: await masked(call, chunk.entries) };
    }
    return;
  }
  if (isCoreType(target.type, 'namespaces')) noteNamespaceLimit(call);
  yield* inOwnChunks(readVisible(call, target, options));
}

/** Takes a masked block of whole lines. Only a reader that asks for their `levels` pays for them. */
export type LogSink = (block: string, levels: () => HiddenLevels) => void | Promise<void>;

export function maskedBlocks(mask: (text: string) => string, onBlock: LogSink): LineBlocks {
  const levels = new LevelFinder(mask);
  return new LineBlocks((block) => {
    // Colour codes go first, since one in the middle of a secret would hide it from the masker.
    const plain = block.includes('\u001B') ? stripVTControlCharacters(block) : block;
    const masked = mask(plain);
    return onBlock(masked, () => levels.inBlock(plain, masked));
  });
}

/** Hands a pod's log to `onBlock`, masked, without ever holding it whole. */
export async function readLogStream(
  call: Call,
  actions: Action[],
  pod: KubeObject,
  { path, ...options }: StreamOptions & { path: string },
  onBlock: LogSink,
): Promise<void> {
  const client = authorized(call, actions);
  const blocks = maskedBlocks(await maskOfPod(call, pod), onBlock);
  await client.streamPath(path, (chunk) => blocks.push(chunk), options);
  await blocks.end();
}

/** The lines of a component's /metrics that match, masked. The whole has megabytes, and is never held. */
export async function readMetricLines(call: Call, actions: Action[], path: string, wanted: RegExp): Promise<string[]> {
  const lines: string[] = [];
  const blocks = new LineBlocks((block) => {
    for (const [line] of block.matchAll(wanted)) lines.push(call.masker.text(line));
  });
  await authorized(call, actions).streamPath(path, (chunk) => blocks.push(chunk), {});
  await blocks.end();
  return lines;
}

/** Authorizes the actions, and gives a function that runs the kubectl commands which stand for them. */
export function readWithKubectl(
  call: Call,
  actions: Action[],
): (request: WriteRequest, options: OutputOptions) => Promise<CommandOutput> {
  const client = authorized(call, actions);
  return (request, options) => runMasked(call, client, request, options);
}

/** It sends no request. */
export function clusterTime(call: Call): number {
  return readClient(call).now();
}

/** For `doctor`. It reads only the server's version. */
export function whyThroughKubectl(call: Call): Promise<string | undefined> {
  return readClient(call).whyThroughKubectl();
}

/** The policy does not judge it, since it tells only of the caller's own rights. */
export async function isGranted(call: Call, resourceAttributes: JsonObject): Promise<boolean> {
  const [apiVersion, kind] = ['authorization.k8s.io/v1', 'SelfSubjectAccessReview'];
  const review = { apiVersion, kind, spec: { resourceAttributes } };
  const answer = await readClient(call).review(`/apis/${apiVersion}/selfsubjectaccessreviews`, review);
  return at(answer, 'status', 'allowed') === true;
}

const parents = new PerCall<PodParents>();

export function parentsOf(call: Call, source: Target, labelSelector?: string): Promise<Parent[]> {
  return parents.get(call, '', () => new PodParents(lookupsOf(call))).of(source, labelSelector);
}

/** Adds the parents if a rule needs them. `source` is what the caller named: a pod, a workload or a Service. */
export async function withParents(
  call: Call,
  action: Action,
  source: Target = action,
  labels?: string,
): Promise<Action> {
  return call.gate.needsParents(action) ? { ...action, parents: await parentsOf(call, source, labels) } : action;
}
