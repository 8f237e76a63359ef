import { arrayAt, isObject, type Json, type JsonObject, objectAt, stringAt } from './json.ts';

export type KubeObject = JsonObject & { apiVersion: string; kind: string };

export interface ResourceType {
  plural: string;
  kind: string;
  /** Empty for the core group. */
  group: string;
  version: string;
  namespaced: boolean;
  shortNames: string[];
  categories: string[];
}

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export function isKubeObject(value: unknown): value is KubeObject {
  return isObject(value) && typeof value.kind === 'string' && typeof value.apiVersion === 'string';
}

/** The items of a List, or else the object itself. */
export function flatten(document: Json): Json[] {
  return stringAt(document, 'kind') === 'List' ? arrayAt(document, 'items') : [document];
}

export function nameOf(object: Json | undefined): string {
  return stringAt(object, 'metadata', 'name') ?? '';
}

export function namespaceOf(object: Json | undefined): string | undefined {
  return stringAt(object, 'metadata', 'namespace') || undefined;
}

/** Unique within a type, and in the order in which the API server lists. */
export function keyOf(object: Json): string {
  return `${namespaceOf(object) ?? ''}/${nameOf(object)}`;
}

export function createdAt(object: Json | undefined): string {
  return stringAt(object, 'metadata', 'creationTimestamp') ?? '';
}

export function apiVersionOf(type: ResourceType): string {
  return type.group ? `${type.group}/${type.version}` : type.version;
}

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

/** The spelling that kubectl cannot mistake for another type. */
export function qualifiedName(type: ResourceType): string {
  return type.group ? `${type.plural}.${type.version}.${type.group}` : type.plural;
}

export function isCoreType(type: ResourceType, plural: string): boolean {
  return type.group === '' && type.plural === plural;
}

/** The least that names an object in a manifest. */
export function referenceTo(type: ResourceType, name: string, namespace?: string): KubeObject {
  return { apiVersion: apiVersionOf(type), kind: type.kind, metadata: { name, namespace } };
}

/** Drops the bookkeeping that is often most of an object's size. */
export function withoutBookkeeping(object: KubeObject): KubeObject {
  const { managedFields: _managed, ...metadata } = objectAt(object, 'metadata');
  const { [LAST_APPLIED]: _applied, ...annotations } = objectAt(metadata, 'annotations');
  return {
    ...object,
    metadata: { ...metadata, annotations: Object.keys(annotations).length > 0 ? annotations : undefined },
  };
}

export function podSpecOf(object: Json): JsonObject {
  const specs = [
    objectAt(object, 'spec', 'jobTemplate', 'spec', 'template', 'spec'),
    objectAt(object, 'spec', 'template', 'spec'),
    objectAt(object, 'spec'),
  ];
  return specs.find((spec) => spec.containers) ?? {};
}

export function isOwnedBy(object: Json, owner: Json): boolean {
  const uid = stringAt(owner, 'metadata', 'uid');
  return arrayAt(object, 'metadata', 'ownerReferences').some((reference) => stringAt(reference, 'uid') === uid);
}

/** A LabelSelector object as the text that the API takes. */
export function selectorText(selector: JsonObject): string {
  const labels = Object.keys(objectAt(selector, 'matchLabels')).map(
    (key) => `${key}=${stringAt(selector, 'matchLabels', key)}`,
  );
  const expressions = arrayAt(selector, 'matchExpressions').map((expression) => {
    const key = stringAt(expression, 'key') ?? '';
    const operator = stringAt(expression, 'operator') ?? '';
    if (operator === 'Exists') return key;
    if (operator === 'DoesNotExist') return `!${key}`;
    const values = arrayAt(expression, 'values').filter((value) => typeof value === 'string');
    return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return [...labels, ...expressions].join(',');
}

const QUANTITY_UNITS: Record<string, number> = {
  n: 1e-9,
  u: 1e-6,
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  P: 1e15,
  E: 1e18,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
  Pi: 2 ** 50,
  Ei: 2 ** 60,
};

/** A quantity such as `250m` or `1Gi`, in cores or bytes. */
export function parseQuantity(quantity: string): number {
  const [, amount, unit = ''] = /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([a-zA-Z]{1,2})?$/.exec(quantity) ?? [];
  return Number(amount) * (unit ? (QUANTITY_UNITS[unit] ?? NaN) : 1);
}

const DURATION_UNITS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };

/** Seconds in a duration such as `90s` or `1h30m`. A bare number is seconds. NaN if it is neither. */
export function parseDuration(duration: string): number {
  if (/^\d+$/.test(duration)) return Number(duration);
  if (!/^(\d+(\.\d+)?(ms|s|m|h|d))+$/.test(duration)) return NaN;
  return [...duration.matchAll(/([\d.]+)([a-z]+)/g)].reduce(
    (total, [, amount, unit = '']) => total + Number(amount) * (DURATION_UNITS[unit] ?? NaN),
    0,
  );
}
