// Masks objects as they are read, and names the faults that a mask would hide.
import { learnSource, secretsOfShownPod } from '../masking/learning/pod-secrets.ts';
import { learnQuotedSecrets } from '../masking/learning/quotes.ts';
import { suspectValues } from '../masking/suspect-values.ts';
import { isKind } from '../model/kinds.ts';
import { isKubeObject, type KubeObject, nameOf, namespaceOf } from '../model/object.ts';
import { podReferences } from '../model/references.ts';
import { firstFew } from '../model/wording.ts';
import type { Call } from './call.ts';
import { lookupsOf } from './lookups.ts';

const MAX_NAMED = 5;

/** Masks an object as it is read. A tool may restate a value without its key, and then the exit could not judge it. */
export async function maskObject(call: Call, object: KubeObject): Promise<KubeObject> {
  const entry = { object };
  await maskEntries(call, [entry]);
  return entry.object;
}

/** The same in place, for a list. Few objects need a lookup, so the others cost no promise. */
export async function maskEntries(call: Call, entries: readonly { object: KubeObject }[]): Promise<void> {
  for (const entry of entries) {
    keepNameVisible(call, entry.object);
    const learning = learnQuotedSecrets(lookupsOf(call), entry.object);
    if (learning) await learning;
    entry.object = withMasks(call, entry.object);
  }
}

/** By its shape and by what the call has learned so far. It looks nothing up. */
export function maskedAsIs(call: Call, object: KubeObject): KubeObject {
  keepNameVisible(call, object);
  return withMasks(call, object);
}

function withMasks({ masker }: Call, object: KubeObject): KubeObject {
  const masked = masker.value(object);
  return isKubeObject(masked) ? masked : { apiVersion: object.apiVersion, kind: object.kind };
}

function keepNameVisible({ masker }: Call, object: KubeObject): void {
  masker.keepVisible(nameOf(object));
  masker.keepVisible(namespaceOf(object));
}

/** Gives the mask for what a pod, as a tool has read it, wrote. */
export async function maskOfPod(call: Call, pod: KubeObject): Promise<(text: string) => string> {
  const secrets = await secretsOfShownPod(lookupsOf(call), pod);
  return (text) => call.masker.podOutput(text, { pod: secrets });
}

/** For a Secret that the caller may read. With no `keys`, for all of them. */
function describeSuspectValues({ masker }: Call, secret: KubeObject, keys: readonly string[]): string[] {
  if (!masker.enabled || !isKind(secret, 'Secret')) return [];
  const faults = suspectValues(secret, (key) => keys.length === 0 || keys.includes(key));
  return faults.length > 0 ? [`In the Secret ${nameOf(secret)}: ${firstFew(faults, MAX_NAMED).join('; ')}.`] : [];
}

export function noteSuspectValues(call: Call, secret: KubeObject): void {
  describeSuspectValues(call, secret, []).forEach(call.request.note);
}

/** A sentence for each Secret from which the pod takes a suspect variable. There, a stray newline is never meant. */
export async function suspectVariables(call: Call, pod: KubeObject): Promise<string[]> {
  const type = await call.types.one('secrets');
  const used = podReferences(pod).filter(({ kind, how }) => kind === 'Secret' && how === 'env');
  const sentences: string[] = [];
  for (const [name, namespace] of new Map(used.map((each) => [each.name, each.namespace]))) {
    if (!call.masker.enabled || !call.gate.allows({ verb: 'get', type, name, namespace })) continue;
    const keys = used.filter((each) => each.name === name).map((each) => each.keys);
    const wanted = keys.some(({ length }) => length === 0) ? [] : keys.flat();
    const { live } = await learnSource(lookupsOf(call), 'secrets', name, namespace);
    if (live) sentences.push(...describeSuspectValues(call, live, wanted));
  }
  return sentences;
}
