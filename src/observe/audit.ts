import { appendFileSync, writeSync } from 'node:fs';
import type { JsonObject } from '../json.ts';

const AUDIT_VERSION = 1;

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
