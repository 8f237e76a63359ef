import { giveWay } from '../../concurrency.ts';
import { CommandError } from '../../errors.ts';
import { arrayAt, isObject, type Json, type JsonObject, parseJson } from '../../json.ts';
import { apiPath } from '../../kubectl/api-path.ts';
import { invocation } from '../../kubectl/invocation.ts';
import { checkSelector } from '../../kubectl/names.ts';
import type { Chunk, ListEntry, ListOptions } from '../../model/lists.ts';
import { isKubeObject, keyOf, type KubeObject } from '../../model/object.ts';
import { apiVersionOf, qualifiedName, referenceTo } from '../../model/resource-type.ts';
import { parseTable } from '../../output/format.ts';
import type { Target } from '../../policy/action.ts';
import { lenient } from '../../shape.ts';
import { TooLarge } from '../failures.ts';
import type { Link } from '../link.ts';
import { outputOf } from '../process/launch.ts';
import { apiRequest } from './requests.ts';

const CHUNK_SIZE = 500;
/** Large objects, such as Secrets of 1 MB, come in smaller chunks. */
const MAX_CHUNK_BYTES = 16_000_000;
/** Parsing and masking this much takes about 20 ms, and several lists may arrive together. */
const HEAVY_BYTES = 500_000;
const TABLE = 'application/json;as=Table;v=v1;g=meta.k8s.io,application/json';
const METADATA = 'application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io,application/json';

const listOf = lenient({
  kind: 'string',
  items: 'list',
  metadata: { continue: 'string', remainingItemCount: 'number' },
});
const tableOf = lenient({
  columnDefinitions: [{ name: 'text', priority: 'number' }],
  rows: [{ cells: 'list', object: 'object' }],
});

export async function fetchObject(link: Link, target: Target & { name: string }): Promise<KubeObject> {
  const object = parseJson(await apiRequest(link, apiPath(target)));
  if (!isKubeObject(object)) {
    throw new CommandError(`The API server's answer for ${target.type.plural}/${target.name} is not an object.`);
  }
  return object;
}

function cellText(cell: Json | undefined): string {
  return typeof cell === 'object' && cell !== null ? JSON.stringify(cell) : String(cell ?? '');
}

function tableEntries(table: Json, wide: boolean, typed: (item: JsonObject) => KubeObject): ListEntry[] {
  const { columnDefinitions, rows } = tableOf(table);
  const shown = columnDefinitions.flatMap(({ name, priority }, index) =>
    wide || !priority ? { header: name.toUpperCase(), index } : [],
  );
  return rows.map(({ cells, object }) => {
    const columns: Record<string, string> = {};
    for (const { header, index } of shown) columns[header] = cellText(cells[index]);
    return { object: typed(object), columns };
  });
}

/** `kubectl get --raw` cannot ask for a table, so through kubectl the columns come from kubectl's own printing. */
async function printedColumns(
  link: Link,
  { type, namespace }: Target,
  options: ListOptions,
): Promise<Map<string, Record<string, string>>> {
  const command = invocation('kubectl', 'get', [qualifiedName(type)], {
    namespace,
    'all-namespaces': type.namespaced && !namespace,
    selector: options.labelSelector,
    'field-selector': options.fieldSelector,
    output: options.columns === 'wide' ? 'wide' : undefined,
  });
  const { headers, rows } = parseTable(await outputOf(link, command));
  return new Map(
    rows.map((row) => {
      const { NAMESPACE = namespace ?? '', ...columns } = Object.fromEntries(
        headers.map((header, index) => [header, row[index] ?? '']),
      );
      return [`${NAMESPACE}/${columns.NAME?.replace(/ \(default\)$/, '')}`, columns];
    }),
  );
}

export async function* fetchChunks(link: Link, target: Target, options: ListOptions = {}): AsyncGenerator<Chunk> {
  const { labelSelector, fieldSelector, columns, metadataOnly, namesOnly } = options;
  for (const selector of [labelSelector, fieldSelector]) if (selector !== undefined) checkSelector(selector);
  // Items of a list come without their own kind, which masking goes by.
  const identity = { apiVersion: apiVersionOf(target.type), kind: target.type.kind };
  // Node 20 gives each object that begins with a spread and then gains a key a hidden class of its own, which is slow.
  const typed = (item: JsonObject): KubeObject => Object.assign({}, identity, item, identity);
  let printed: Map<string, Record<string, string>> | undefined;
  let token = options.token;
  let limit = Math.min(options.firstChunkSize ?? CHUNK_SIZE, CHUNK_SIZE);
  const includeObject = namesOnly ? 'None' : columns && (metadataOnly ? 'Metadata' : 'Object');
  const accept = includeObject ? TABLE : metadataOnly ? METADATA : undefined;
  const chunkBytes = Math.min(MAX_CHUNK_BYTES, link.settings.SPAWN_MAX_BUFFER);
  const fetchList = async (): Promise<{ list: Json; size: number }> => {
    const version = options.atVersion &&
      !token && { resourceVersion: options.atVersion, resourceVersionMatch: 'Exact' };
    const path = apiPath(target, { labelSelector, fieldSelector, limit, continue: token, includeObject, ...version });
    try {
      const body = await apiRequest(link, path, { accept, maxBytes: limit > 1 ? chunkBytes : undefined });
      if (body.length > HEAVY_BYTES) await giveWay();
      return { list: parseJson(body), size: body.length };
    } catch (error) {
      if (!(error instanceof TooLarge) || limit <= 1) throw error;
      limit = Math.ceil(limit / 8);
      return fetchList();
    }
  };
  do {
    const { list, size } = await fetchList();
    const { kind, items, metadata } = listOf(list);
    let entries: ListEntry[];
    if (kind === 'Table' && namesOnly) {
      entries = arrayAt(list, 'rows').map((row) => ({
        object: referenceTo(target.type, cellText(arrayAt(row, 'cells')[0])),
      }));
    } else if (kind === 'Table') {
      entries = tableEntries(list, columns === 'wide', typed);
    } else {
      const objects = items.filter(isObject).map(typed);
      if (columns && objects.length > 0) printed ??= await printedColumns(link, target, options);
      entries = objects.map((object) => ({ object, columns: printed?.get(keyOf(object)) }));
    }
    const next = metadata.continue || undefined;
    yield { entries, token, next, remaining: next ? metadata.remainingItemCount : 0 };
    token = next;
    const fitting = Math.ceil((Math.max(entries.length, 1) * chunkBytes) / 2 / size);
    limit = Math.min(fitting, CHUNK_SIZE);
  } while (token);
}
