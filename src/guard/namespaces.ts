import { CommandError, ignoring, Refusal } from '../errors.ts';
import { nameOf } from '../model/object.ts';
import { isGlob, matchesAnyCase } from '../policy/glob.ts';
import type { Call } from './call.ts';
import { storedList } from './internal-reads.ts';

export function noteNamespaceLimit({ runtime, request }: Call): void {
  const { namespaces } = runtime.limits;
  if (namespaces) request.note(`ALLOWED_NAMESPACES limits this answer to: ${namespaces.join(', ')}.`);
}

/** A glob may stand for hundreds of namespaces, so one cluster-wide list is tried first. Plain names never cause one. */
export function prefersOneList(call: Call, namespaces: readonly unknown[]): boolean {
  return namespaces.length > 1 && (call.runtime.limits.namespaces?.some(isGlob) ?? false);
}

/**
 * Whether a failed cluster-wide list is to be read namespace by namespace. RBAC may allow that. And a failure of the
 * server may be due to an object of another namespace, which its message would name.
 */
export function mayWorkInParts(error: unknown): boolean {
  const status = error instanceof CommandError ? (error.status ?? 0) : 0;
  return status === 403 || status === 410 || status >= 500;
}

/** The namespaces that a read across all of them covers. It needs no cluster-wide right unless there are globs. */
export async function allowedNamespaces(call: Call): Promise<string[]> {
  const { namespaces } = call.runtime.limits;
  const patterns = namespaces ?? ['*'];
  const literal = patterns.filter((pattern) => !isGlob(pattern)).map((name) => name.toLowerCase());
  noteNamespaceLimit(call);
  if (literal.length === patterns.length) return [...new Set(literal)].sort();

  const type = await call.types.one('namespaces');
  const listed = await storedList(call, { type }, { metadataOnly: true }).catch(ignoring('Forbidden'));
  const names = [...new Set(listed?.map(nameOf) ?? [...literal, call.namespace])]
    .filter((name) => matchesAnyCase(patterns, name))
    .sort();
  if (listed) return names;
  const why = 'this account may not list namespaces, so a glob cannot be expanded.';
  if (names.length === 0) {
    throw new Refusal('ALLOWED_NAMESPACES', `${why} Pass one namespace, or name each in ALLOWED_NAMESPACES.`);
  }
  call.request.note(`Only ${names.join(', ')} could be read: ${why}`);
  return names;
}

/** For a write across all namespaces that a tool resolves into names by itself. */
export function refuseIfConfined({ runtime }: Call): void {
  const { namespaces } = runtime.limits;
  if (!namespaces) return;
  throw new Refusal(
    'ALLOWED_NAMESPACES',
    `a write across all namespaces is not allowed: ALLOWED_NAMESPACES limits this server to: ${namespaces.join(', ')}.`,
  );
}
