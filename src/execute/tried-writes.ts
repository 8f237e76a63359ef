// A question ends a call, and the answer starts it again. The dry runs that the person was shown need not be sent again.
import type { CommandResult } from '../plan/planning.ts';

const MAX_AGE_MILLISECONDS = 60_000;
const MAX_QUESTIONS = 8;
const MAX_CHARACTERS_OF_ONE = 4_000_000;

interface Trial {
  result: CommandResult;
  sentAt: number;
}

/** The dry runs that the API server accepted in one call. */
export class TriedWrites {
  private readonly trials = new Map<string, Trial>();
  private room = MAX_CHARACTERS_OF_ONE;

  constructor(private readonly beforeQuestion = new Map<string, Trial>()) {}

  /** `basis` stands for what is sent and for the version of each object that it is sent to. */
  async once(basis: string, send: () => Promise<CommandResult>): Promise<CommandResult> {
    const sentAt = Date.now();
    const earlier = this.beforeQuestion.get(basis);
    this.beforeQuestion.delete(basis);
    // A clock that was set back leaves the age unknown.
    if (earlier && sentAt >= earlier.sentAt && sentAt - earlier.sentAt <= MAX_AGE_MILLISECONDS) return earlier.result;
    const result = await send();
    if (!result.error && (this.room -= result.stdout.length) >= 0) this.trials.set(basis, { result, sentAt });
    return result;
  }

  /** For the round that brings the answer. Nothing if there is nothing to keep. */
  afterQuestion(): TriedWrites | undefined {
    return this.trials.size > 0 ? new TriedWrites(new Map(this.trials)) : undefined;
  }
}

/** By the nonce of a question, which only the same caller's same call can redeem. */
export class AwaitingAnswer {
  /** Oldest first. */
  private readonly byNonce = new Map<string, TriedWrites>();

  keep(nonce: string, tried: TriedWrites): void {
    const kept = tried.afterQuestion();
    if (!kept) return;
    this.byNonce.set(nonce, kept);
    setTimeout(() => this.byNonce.delete(nonce), MAX_AGE_MILLISECONDS).unref();
    const [oldest = ''] = this.byNonce.keys();
    if (this.byNonce.size > MAX_QUESTIONS) this.byNonce.delete(oldest);
  }

  take(nonce: string): TriedWrites | undefined {
    const kept = this.byNonce.get(nonce);
    this.byNonce.delete(nonce);
    return kept;
  }
}
