import { createHmac, hkdfSync, randomBytes, randomUUID, timingSafeEqual } from 'node:crypto';
import * as z from 'zod';
import { Refusal } from '../errors.ts';
import type { CallRequest, RandomBytes } from '../guard/call.ts';
import type { Question } from '../guard/gate.ts';
import type { Runtime } from '../guard/runtime.ts';
import { digestOf, type Json, tryParseJson } from '../json.ts';
import { changesCluster, describeAction } from '../policy/action.ts';

const VALID_MILLISECONDS = 600_000;

const stateSchema = z.object({
  call: z.string(),
  expires: z.number(),
  nonce: z.string(),
  /** The same in every round of one call. */
  salt: z.string().optional(),
  approved: z.array(z.string()),
  asked: z.string(),
});

type EarlierRounds = Pick<z.output<typeof stateSchema>, 'approved' | 'salt' | 'nonce'>;

/** What the client brings to a call: whether it can ask the person, and their answer to the last question. */
export interface Answer {
  canAsk: boolean;
  state: string | undefined;
  accepted: boolean;
}

/** The person's answer to one call's question, or the way to ask it. */
export interface Confirmation {
  /** Set if the person declined, or the answer is not valid. The call goes on only as far as the audit log needs. */
  refusal: Refusal | undefined;
  /** Returns only if the person has said yes to exactly this. */
  confirm(question: Question): void;
  randomBytes: RandomBytes;
  tryOnce: CallRequest['tryOnce'];
}

/** Marks a confirmation as used where other replicas see it. False if one of them has already done so. */
export type Claim = (nonce: string, expires: number) => Promise<boolean>;

/** Stops a call until the person has answered. The call then starts again from the beginning. */
export class ConfirmationNeeded extends Error {
  constructor(
    readonly question: Question,
    readonly state: string,
  ) {
    super('A person must confirm this call.');
  }
}

/** Asks through MCP. The client holds the state between rounds, so it is signed, bound to the call, and used once. */
export class Confirmations {
  private readonly key: string | Buffer;
  private readonly used = new Map<string, number>();

  constructor(
    secret: string | undefined,
    private readonly triedWrites: Runtime['triedWrites'],
    private readonly claim: Claim = () => Promise.resolve(true),
  ) {
    this.key = secret ?? randomBytes(32);
  }

  /** `call` is everything that identifies it: caller, tool and arguments. */
  async begin(call: Json, answer: Answer): Promise<Confirmation> {
    const redeemed = answer.state === undefined ? {} : await this.redeem(answer.state, digestOf(call), answer.accepted);
    const [earlier, refusal] = redeemed instanceof Refusal ? [undefined, redeemed] : [redeemed, undefined];
    const rounds: Partial<EarlierRounds> = earlier ?? {};
    const { approved = [] } = rounds;
    const tried = this.triedWrites.open(rounds.nonce);
    let drawn = rounds.salt;
    // Most calls never need one.
    const salt = (): string => (drawn ??= randomBytes(32).toString('base64url'));
    const confirm = (question: Question): void => {
      const { rule, message, context, actions, fingerprint } = question;
      const ownWords = message ? ` ${message}` : '';
      if (refusal) throw Object.assign(refusal, { message: refusal.message + ownWords });
      // A yes to reading covers the call's other reads. A yes to writing covers those objects and that content only.
      const subject = actions.some(changesCluster) ? [actions.map(describeAction).sort(), fingerprint] : [];
      // Keyed, because the client can read the state and could otherwise test guesses at a file's content.
      const asked = this.sign(JSON.stringify([context, ...subject]));
      if (approved.includes(asked)) return;
      if (!answer.canAsk) {
        throw new Refusal(
          rule,
          `${rule} requires a person's confirmation, and this client cannot ask for one. Use a client that supports elicitation; over stateless HTTP it must speak revision 2026-07-28.${ownWords}`,
        );
      }
      const state = {
        call: digestOf(call),
        expires: Date.now() + VALID_MILLISECONDS,
        nonce: randomUUID(),
        salt: salt(),
        approved,
        asked,
      };
      tried.keepFor(state.nonce);
      const body = Buffer.from(JSON.stringify(state)).toString('base64url');
      throw new ConfirmationNeeded(question, `${body}~${this.sign(body)}`);
    };
    // The client sees the salt, so the bytes also depend on the key. Any replica that has it gets the same ones.
    const derive: RandomBytes = (label, length) =>
      Buffer.from(hkdfSync('sha512', this.key, salt(), digestOf(label), length));
    return { refusal, confirm, randomBytes: derive, tryOnce: tried.once };
  }

  private sign(body: string): string {
    return createHmac('sha256', this.key).update(body).digest('base64url');
  }

  /** Gives what the person has approved so far. */
  private async redeem(signed: string, call: string, accepted: boolean): Promise<EarlierRounds | Refusal> {
    const [body = '', signature = ''] = signed.split('~');
    const genuine = timingSafeEqual(Buffer.from(digestOf(signature)), Buffer.from(digestOf(this.sign(body))));
    const state = genuine
      ? stateSchema.safeParse(tryParseJson(Buffer.from(body, 'base64url').toString())).data
      : undefined;
    const stale = new Refusal(
      'confirmation',
      'this confirmation is expired, already used, or for another call. Make the call again.',
    );
    for (const [nonce, expires] of this.used) if (expires < Date.now()) this.used.delete(nonce);
    if (state?.call !== call || state.expires < Date.now() || this.used.has(state.nonce)) return stale;
    this.used.set(state.nonce, state.expires);
    if (!(await this.claim(state.nonce, state.expires))) return stale;
    return accepted
      ? { approved: [...state.approved, state.asked], salt: state.salt, nonce: state.nonce }
      : new Refusal('confirmation', 'the person declined, so nothing ran.');
  }
}
