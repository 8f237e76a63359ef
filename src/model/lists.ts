import { keyOf, type KubeObject } from './object.ts';

const OWN_CHUNK_SIZE = 500;

export interface ListOptions {
  labelSelector?: string | undefined;
  fieldSelector?: string | undefined;
  /** Also fetch the columns that `kubectl get` prints, or `kubectl get -o wide`. */
  columns?: 'default' | 'wide' | undefined;
  /** Says that only the metadata is needed, which is far smaller. More may still arrive. */
  metadataOnly?: boolean | undefined;
  /** The same for the names of a kind without namespaces. A CRD's metadata may hold its whole schema. */
  namesOnly?: boolean | undefined;
  /** The `token` or `next` of an earlier chunk. */
  token?: string | undefined;
  /** The list as it was at this resourceVersion. The API server remembers a few minutes. */
  atVersion?: string | undefined;
  firstChunkSize?: number | undefined;
}

/** Lists one object as it was at this resourceVersion. */
export function asItWas(name: string, atVersion: string): ListOptions {
  return { fieldSelector: `metadata.name=${name.replaceAll(/[\\,=]/g, '\\$&')}`, atVersion };
}

export interface ListEntry {
  object: KubeObject;
  /** Cells by their upper-case header. */
  columns?: Record<string, string>;
}

export interface Chunk {
  entries: ListEntry[];
  /** The tokens that fetch this chunk and the next. */
  token: string | undefined;
  next: string | undefined;
  /** How many objects follow, if the server says. */
  remaining: number | undefined;
}

/**
 * The chunks of a list that was filtered. The server's token names the last object of a chunk, and its count includes
 * what was left out, so neither is passed on. `next` only says that 500 more objects have gone by and others follow. A
 * later page reads the list from its start.
 */
export async function* inOwnChunks(parts: AsyncIterable<ListEntry[]>): AsyncGenerator<Chunk> {
  let room = OWN_CHUNK_SIZE;
  for await (const part of parts) {
    let rest = part.toSorted((a, b) => (keyOf(a.object) < keyOf(b.object) ? -1 : 1));
    for (; rest.length > room; rest = rest.slice(room), room = OWN_CHUNK_SIZE) {
      yield { entries: rest.slice(0, room), token: undefined, next: 'more', remaining: undefined };
    }
    room -= rest.length;
    yield { entries: rest, token: undefined, next: undefined, remaining: undefined };
  }
}

export async function allObjects(chunks: AsyncIterable<Chunk>): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  for await (const { entries } of chunks) for (const { object } of entries) objects.push(object);
  return objects;
}
