import { appendFileSync, writeSync } from 'node:fs';
import { type Json, type JsonObject, mapValues } from '../json.ts';
import { longFlagName } from '../policy/argv.ts';
import { fitData } from '../output/budget.ts';
import { MASK } from '../output/redact.ts';
import { redactValue } from '../output/secrets.ts';

export const AUDIT_VERSION = 1;

const ARGUMENT_BYTES = 8000;

/** The flags of kubectl_generic whose values are recorded. Any other may carry a secret. */
const PLAIN_FLAG =
  /^(n|namespace|l|selector|field-selector|o|output|f|filename|c|container|replicas|image|dry-run|timeout|for|tail|since|revision|to-revision|type|grace-period|cascade|subresource|context|as)$/;
const PLAIN_WORD = /^[\w./:-]{0,253}$/;

function recordedTokens(tokens: Json[]): Json[] {
  const isPlainFlag = (token: string): boolean => PLAIN_FLAG.test(longFlagName(token));
  return tokens.map((token, index) => {
    const previous = tokens[index - 1];
    if (typeof token !== 'string') return MASK;
    if (typeof previous === 'string' && /^-[^=]+$/.test(previous) && previous !== '--' && !isPlainFlag(previous)) {
      return /^--[a-z-]+$/.test(token) ? token : MASK;
    }
    if (token.startsWith('-') && isPlainFlag(token)) return token;
    if (/^-[^-]./.test(token)) return token.slice(0, 2) + MASK;
    return PLAIN_WORD.test(token) ? token : `${/^[\w./-]+=/.exec(token)?.[0] ?? ''}${MASK}`;
  });
}

/** Names and options are kept. Content, such as a manifest, values or a patch, never is: it may hold any secret. */
export function recordedArguments(input: JsonObject, contentArguments: readonly string[]): Json {
  const kept = mapValues(input, (value, key) => {
    if (contentArguments.includes(key)) return MASK;
    if (Array.isArray(value)) return key === 'args' || key === 'command' ? recordedTokens(value) : value;
    if (typeof value !== 'object' || value === null) return value;
    return mapValues(value, (flag, name) =>
      (typeof flag !== 'string' && typeof flag !== 'object') || PLAIN_FLAG.test(name) ? flag : MASK,
    );
  });
  return fitData(redactValue(kept), ARGUMENT_BYTES, { format: 'json', keep: 'start', more: '' }).value;
}

export class AuditLog {
  /** `destination` is a path or `stderr`. */
  constructor(private readonly destination: string) {}

  /** Throws if the line cannot be written. The file is opened each time, so that it can be rotated. */
  write(entry: JsonObject): void {
    const line = `${JSON.stringify({ version: AUDIT_VERSION, time: new Date().toISOString(), ...entry })}\n`;
    if (this.destination.toLowerCase() !== 'stderr') return appendFileSync(this.destination, line, { mode: 0o600 });
    const bytes = Buffer.from(line);
    for (let written = 0; written < bytes.length;) written += writeSync(process.stderr.fd, bytes, written);
  }
}
