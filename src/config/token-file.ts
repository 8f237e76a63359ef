import { statSync } from 'node:fs';
import * as z from 'zod';
import { ConfigError } from '../errors.ts';
import { parseYaml, readConfigFile } from './yaml.ts';

/** These travel in HTTP headers. */
const headerText = z
  .string({ error: 'must be text; put it in quotes' })
  .trim()
  .regex(/^[ -~]+$/, 'must be printable ASCII, and not empty');

/** zod would quote an unknown key, and a typing mistake can turn a token into one. */
const withKeys = (keys: string): { error: string } => ({ error: `must be a mapping with only the keys ${keys}` });

const entry = z
  .strictObject(
    { name: headerText, token: headerText, user: headerText.optional(), groups: z.array(headerText).default([]) },
    withKeys('name, token, user and groups'),
  )
  .refine(({ user, groups }) => user !== undefined || groups.length === 0, 'has groups, so it needs a user too');

export type NamedToken = z.output<typeof entry>;

const identityOf = ({ user, groups }: NamedToken): string => JSON.stringify([user, groups]);

/** A name may have several tokens, so that the old one can stay valid while its holder changes to the new. */
function refuseConflicts(tokens: NamedToken[], context: z.RefinementCtx): void {
  for (const [index, own] of tokens.entries()) {
    const earlier = tokens.slice(0, index);
    if (earlier.some(({ token }) => token === own.token)) {
      context.addIssue({ code: 'custom', path: [index], message: 'repeats the token of an earlier entry' });
    }
    if (earlier.some((other) => other.name === own.name && identityOf(other) !== identityOf(own))) {
      context.addIssue({ code: 'custom', path: [index], message: 'repeats a name with another user or other groups' });
    }
  }
}

const schema = z.strictObject(
  { version: z.literal(1), tokens: z.array(entry).max(1000).superRefine(refuseConflicts) },
  withKeys('version and tokens'),
);

export function parseTokenFile(text: string, label: string): NamedToken[] {
  try {
    return parseYaml(text, schema, label).tokens;
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    // YAML takes a token that starts with * or ! for an alias or a tag, and its complaint names it.
    throw new ConfigError(error.message.replace(/(, column \d+): .*/s, '$1. Check the quotes and the indentation.'));
  }
}

export function readTokenFile(file: string): NamedToken[] {
  const label = `MCP_AUTH_TOKEN_FILE ${file}`;
  return parseTokenFile(readConfigFile(file, label), label);
}

/** Changes whenever the file does. It follows links, since Kubernetes updates a mounted Secret by swapping one. */
export function revisionOf(file: string): string {
  try {
    const { ino, size, ctimeMs } = statSync(file);
    return `${ino}:${size}:${ctimeMs}`;
  } catch {
    return 'unreadable';
  }
}
