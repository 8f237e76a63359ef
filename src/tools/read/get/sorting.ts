import { InputError } from '../../../errors.ts';
import type { Json } from '../../../json.ts';
import { parsePath, valuesAt } from '../../../kubectl/field-selector.ts';
import type { Cluster } from '../../../operations/cluster.ts';
import { everyEntry, pageOfRows, type ListQuery } from './paging.ts';
import { jsonSize, type Page, type View } from './views.ts';

/** Longer values are compared by their start. */
const MAX_VALUE_LENGTH = 1000;
/** The rows that cannot be on the page are dropped whenever this much has come in. */
const TRIM_BYTES = 2_000_000;

type SortValue = string | number | undefined;

interface Order {
  field: string;
  path: ReturnType<typeof parsePath>;
  compare: (a: { value: SortValue }, b: { value: SortValue }) => number;
}

/** Made on first use, since it brings megabytes of locale data into memory. */
let naturally: Intl.Collator | undefined;

export function sortValue(value: Json | undefined): SortValue {
  if (value === undefined || typeof value === 'number') return value;
  const text = typeof value === 'string' ? value : JSON.stringify(value ?? '');
  // A slice alone would keep the whole text alive.
  return text.length > MAX_VALUE_LENGTH ? Buffer.from(text.slice(0, MAX_VALUE_LENGTH)).toString() : text;
}

/** Absent values come first, as in kubectl. */
function ascending(a: SortValue, b: SortValue): number {
  return typeof a === 'number' && typeof b === 'number'
    ? a - b
    : (naturally ??= new Intl.Collator('en', { numeric: true })).compare(String(a ?? ''), String(b ?? ''));
}

/** A leading minus turns the order round. */
export function parseOrder(sortBy: string): Order {
  const field = sortBy.trim().replace(/^-/, '');
  const direction = field === sortBy.trim() ? 1 : -1;
  return { field, path: parsePath(field), compare: (a, b) => direction * ascending(a.value, b.value) };
}

/** Holds only the rows up to the end of the page. Gives nothing if no object has the field. */
async function sortedPage(
  cluster: Cluster,
  query: ListQuery,
  order: Order,
  needs: View['needs'],
): Promise<Page | undefined> {
  const { view, from, limit } = query;
  let kept: { row: Json; size: number; value: SortValue }[] = [];
  const trim = (): void => {
    // A table's row is up to a few times larger here than it is in the reply.
    let room = 4 * cluster.budget;
    kept = kept
      .sort(order.compare)
      .slice(0, from.seen + limit)
      .filter(({ size }, index) => index < from.seen || (room -= size) + size > 0);
  };
  let [total, added, hasField] = [0, 0, false];
  for await (const entry of everyEntry(cluster, query, needs)) {
    const row = view.row(entry);
    const [inRow] = valuesAt(cluster.redacted(row), order.path);
    const value = sortValue(inRow ?? valuesAt(cluster.redacted(entry.object), order.path)[0]);
    const size = jsonSize(row);
    kept.push({ row, size, value });
    total++;
    hasField ||= value !== undefined;
    if ((added += size) < TRIM_BYTES) continue;
    trim();
    added = 0;
  }
  trim();
  return hasField || total === 0 ? pageOfRows(cluster, kept, query, total) : undefined;
}

/** Sorts the whole list by a field of the objects, or by a key of the rows. */
export async function pageSorted(cluster: Cluster, query: ListQuery, sortBy: string): Promise<Page> {
  const order = parseOrder(sortBy);
  const { view, listings } = query;
  const asForRows: View['needs'] = (type) => view.needs(type);
  const inFull: View['needs'] = (type) => ({ ...view.needs(type), metadataOnly: false });
  // Metadata and the keys of a row need no whole objects. Of several types, only some may have such a key.
  const isOneType = new Set(listings.map(({ type }) => type)).size === 1;
  const isMetadata = /^\{?\.?metadata\./.test(order.field);
  const tries = isMetadata ? [asForRows] : isOneType && order.path.length === 1 ? [asForRows, inFull] : [inFull];
  for (const needs of tries) {
    const page = await sortedPage(cluster, query, order, needs);
    if (page) return page;
  }
  throw new InputError(`No object has the field "${order.field}". Give a path such as metadata.creationTimestamp.`);
}
