import { createHash, randomUUID } from 'node:crypto';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function at(value: Json | undefined, ...path: string[]): Json | undefined {
  let found = value;
  for (const key of path) found = isObject(found) && Object.hasOwn(found, key) ? found[key] : undefined;
  return found;
}

export function stringAt(value: Json | undefined, ...path: string[]): string | undefined {
  const found = at(value, ...path);
  return typeof found === 'string' ? found : undefined;
}

export function numberAt(value: Json | undefined, ...path: string[]): number | undefined {
  const found = at(value, ...path);
  return typeof found === 'number' ? found : undefined;
}

export function arrayAt(value: Json | undefined, ...path: string[]): Json[] {
  const found = at(value, ...path);
  return Array.isArray(found) ? found : [];
}

export function objectAt(value: Json | undefined, ...path: string[]): JsonObject {
  const found = at(value, ...path);
  return isObject(found) ? found : {};
}

export function mapValues(object: JsonObject, change: (value: Json, key: string) => Json | undefined): JsonObject {
  // Every reply passes here. Copying first is quicker than Object.fromEntries, and keeps a key named __proto__ too.
  const changed = { ...object };
  for (const key in changed) {
    const value = changed[key];
    if (value !== undefined) changed[key] = change(value, key);
  }
  return changed;
}

export function* stringsIn(value: Json | undefined): Generator<string> {
  if (typeof value === 'string') yield value;
  else if (typeof value === 'object' && value !== null) for (const item of Object.values(value)) yield* stringsIn(item);
}

// Kubernetes has 64-bit integers, which a JavaScript number would round. They travel as tagged strings instead.
const INTEGER_TAG = `int-${randomUUID()}_`;
const TAGGED_INTEGER = new RegExp(`"${INTEGER_TAG}(-?\\d+)"|${INTEGER_TAG}`, 'g');
/** Spelled out, it lets the search skip ahead, which makes it seven times as quick as the next. */
const SIXTEEN_DIGITS = new RegExp('\\d'.repeat(16));
const MAYBE_LONG_INTEGER = /[:,[\s]-?\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function parseJson(text: string): Json {
  if (!SIXTEEN_DIGITS.test(text) || !MAYBE_LONG_INTEGER.test(text)) return JSON.parse(text);
  const tag = (token: string): string =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${INTEGER_TAG}${token}"` : token;
  return JSON.parse(text.replace(STRING_OR_NUMBER, tag));
}

export function tryParseJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** Undoes the tagging of long integers in text made from a parsed value. */
export function restoreIntegers(text: string): string {
  return text.includes(INTEGER_TAG) ? text.replace(TAGGED_INTEGER, '$1') : text;
}

export function stringifyJson(value: Json): string {
  return restoreIntegers(JSON.stringify(value));
}

/** Go escapes a few more characters than JavaScript does. */
export function stringifyLikeGo(value: Json): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return stringifyJson(value).replaceAll(/[<>&\u2028\u2029]/g, escape);
}

export function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64url');
}
