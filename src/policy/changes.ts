import { isDeepStrictEqual } from 'node:util';
import { arrayAt, at, type Json, stringAt } from '../json.ts';
import type { Verb } from './action.ts';

const FIELD_VERBS: [Verb, string[]][] = [
  ['scale', ['spec', 'replicas']],
  ['cordon', ['spec', 'unschedulable']],
  ['restart', ['spec', 'template', 'metadata', 'annotations', 'kubectl.kubernetes.io/restartedAt']],
];

function owners(object: Json): (string | undefined)[] {
  return arrayAt(object, 'metadata', 'ownerReferences').map((owner) => stringAt(owner, 'uid'));
}

function evictingTaints(object: Json): string[] {
  return arrayAt(object, 'spec', 'taints')
    .filter((taint) => stringAt(object, 'kind') === 'Node' && stringAt(taint, 'effect') === 'NoExecute')
    .map((taint) => `${stringAt(taint, 'key')}=${stringAt(taint, 'value')}`);
}

/** The verbs that an edit amounts to, so that a patch cannot do what a rule denies under its own name. */
export function verbsOfChange(before: Json | undefined, after: Json): Verb[] {
  if (before === undefined) return ['create'];
  const changed = (path: string[]): boolean => !isDeepStrictEqual(at(before, ...path), at(after, ...path));
  const verbs = new Set<Verb>(['update', ...FIELD_VERBS.filter(([, path]) => changed(path)).map(([verb]) => verb)]);
  // The garbage collector deletes an object whose owner is gone, and a Job whose time to live has passed.
  const gainsOwner = owners(after).some((uid) => !owners(before).includes(uid));
  const gainsExpiry =
    at(after, 'spec', 'ttlSecondsAfterFinished') !== undefined && changed(['spec', 'ttlSecondsAfterFinished']);
  if (gainsOwner || gainsExpiry) verbs.add('delete');
  if (evictingTaints(after).some((taint) => !evictingTaints(before).includes(taint))) verbs.add('drain');
  return [...verbs];
}
