import { createHash } from 'node:crypto';
import * as z from 'zod';
import { InputError } from '../../../errors.ts';
import { type Json, tryParseJson } from '../../../json.ts';

const positionSchema = z.object({
  /** How many rows the earlier pages held. */
  seen: z.int().min(0),
  /** As the first page counted it. Counting again for each page would make reading them all quadratic. */
  total: z.int().optional(),
  /** For a list in the server's order: the listing, the server's token for its chunk, and the last key shown. */
  listing: z.string().optional(),
  token: z.string().optional(),
  after: z.string().optional(),
});

export type Position = z.output<typeof positionSchema>;

/** The `continue` argument. It holds all its own state, so any replica can follow it, and it fits only its own query. */
export class Cursors {
  constructor(private readonly query: Json) {}

  write(position: Position): string {
    return Buffer.from(JSON.stringify([this.fingerprint(), position])).toString('base64url');
  }

  read(cursor: string | undefined): Position {
    if (cursor === undefined) return { seen: 0 };
    const decoded = tryParseJson(Buffer.from(cursor, 'base64url').toString());
    const parsed = z.tuple([z.literal(this.fingerprint()), positionSchema]).safeParse(decoded);
    if (parsed.success) return parsed.data[1];
    throw new InputError(
      'This continue value does not belong to this list. Keep the other arguments as they were, or leave continue out to start again.',
    );
  }

  private fingerprint(): string {
    return createHash('sha256').update(JSON.stringify(this.query)).digest('hex').slice(0, 6);
  }
}
