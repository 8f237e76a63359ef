export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, [T, ...T[]]> {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** The first item for each key, in their order. */
export function uniqueBy<T>(items: Iterable<T>, keyOf: (item: T) => string): T[] {
  return [...groupBy(items, keyOf).values()].map(([first]) => first);
}

/** The value under this key, which is made the first time that it is asked for. */
export function cached<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: () => V,
): V {
  let value = map.get(key);
  if (value === undefined || value === null) map.set(key, (value = make()));
  return value;
}

/** Remembers what each call has looked up, so that it asks only once. */
export class PerCall<T> {
  private readonly byCall = new WeakMap<object, Map<string, T>>();

  get(call: object, key: string, lookUp: () => T): T {
    const known = cached(this.byCall, call, () => new Map<string, T>());
    return cached(known, key, lookUp);
  }
}
