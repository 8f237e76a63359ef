import { InputError } from '../errors.ts';
import { arrayAt, type JsonObject, objectAt, stringAt } from '../json.ts';
import { stringsAt } from './objects.ts';

const KEY = String.raw`([a-zA-Z0-9][\w./-]*)`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const EQUALITY = new RegExp(String.raw`^${KEY}\s*(!=|==?)\s*([\w.-]*)$`);
const MEMBERSHIP = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([\w\s.,-]*)\)$`);

export function hasLabels(labels: JsonObject, wanted: JsonObject): boolean {
  return Object.keys(wanted).every((key) => labels[key] === wanted[key]);
}

/** Evaluates a LabelSelector object. An empty one matches everything. */
export function matchesSelector(labels: JsonObject, selector: JsonObject): boolean {
  return (
    hasLabels(labels, objectAt(selector, 'matchLabels')) &&
    arrayAt(selector, 'matchExpressions').every((expression) => {
      const value = stringAt(labels, stringAt(expression, 'key') ?? '');
      const operator = stringAt(expression, 'operator');
      if (operator === 'Exists' || operator === 'DoesNotExist') {
        return (value !== undefined) === (operator === 'Exists');
      }
      return (value !== undefined && stringsAt(expression, 'values').includes(value)) === (operator === 'In');
    })
  );
}

function parseRequirement(text: string): JsonObject {
  const presence = PRESENCE.exec(text);
  if (presence) return { key: presence[2], operator: presence[1] ? 'DoesNotExist' : 'Exists' };
  const [, key, operator, values = ''] = EQUALITY.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  if (!key) {
    throw new InputError(
      `${JSON.stringify(text.slice(0, 80))} is not a label requirement. Give one such as app=web, app!=web or app in (a,b).`,
    );
  }
  return {
    key,
    operator: operator === '!=' || operator === 'notin' ? 'NotIn' : 'In',
    values: values.split(',').map((value) => value.trim()),
  };
}

/** The text that `kubectl --selector` takes, as a LabelSelector object. */
export function parseSelector(text: string): JsonObject {
  const requirements = text.match(/(?:[^,(]+|\([^)]*\)?)+/g) ?? [text];
  return { matchExpressions: requirements.map((requirement) => parseRequirement(requirement.trim())) };
}
