import { readFileSync } from 'node:fs';
import { CORE_SCHEMA, loadAll, mergeTag, YAMLException } from 'js-yaml';
import type * as z from 'zod';
import { ConfigError, messageOf } from '../errors.ts';

const SCHEMA = CORE_SCHEMA.withTags(mergeTag);
const MAX_ALIASES = 200;

export function readConfigFile(path: string, label: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new ConfigError(`${label} cannot be read: ${messageOf(error)}`);
  }
}

function documentsIn(text: string, label: string, lastKeyWins: boolean): unknown[] {
  try {
    return loadAll(text, { schema: SCHEMA, maxAliases: MAX_ALIASES, json: lastKeyWins }).filter(
      (document) => document !== null && document !== undefined,
    );
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The exception's own message quotes the text, which may hold credentials.
    const place = error.mark ? ` at line ${error.mark.line + 1}, column ${error.mark.column + 1}` : '';
    throw new ConfigError(`${label} is not valid UTF-8 YAML${place}: ${error.reason}.`);
  }
}

function pathText(path: PropertyKey[]): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return steps.join('').replace(/^\./, '') || 'the top level';
}

/** Parses one YAML document against a schema. A mistake is reported with its place. */
export function parseYaml<T>(text: string, schema: z.ZodType<T>, label: string, { lastKeyWins = false } = {}): T {
  const documents = documentsIn(text, label, lastKeyWins);
  if (documents.length > 1) throw new ConfigError(`${label} holds ${documents.length} YAML documents. Keep one.`);
  const result = schema.safeParse(documents[0] ?? {});
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${label}, at ${pathText(path)}: ${message}`);
  throw new ConfigError(problems.join('\n'));
}
