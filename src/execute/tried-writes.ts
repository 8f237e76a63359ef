// A question ends a call, and the answer starts it again. The dry runs that the person was shown need not be sent again.
import type { CommandResult, Planning } from '../plan/planning.ts';

const MAX_AGE_MILLISECONDS = 60_000;
const MAX_QUESTIONS = 8;
const MAX_CHARACTERS_OF_ONE = 4_000_000;

type Trials = Map<string, { result: CommandResult; sentAt: number }>;

/** The dry runs that the API server accepted, by the nonce of the question that followed them. */
export class TriedWrites {
  /** Oldest first. */
  private readonly byQuestion = new Map<string, Trials>();

  /** For one round of a call. `answered` is the question to which it brings a valid yes. */
  open(answered = ''): { once: Planning['tryOnce']; keepFor: (question: string) => void } {
    const earlier = this.byQuestion.get(answered);
    this.byQuestion.delete(answered);
    const trials: Trials = new Map();
    let room = MAX_CHARACTERS_OF_ONE;
    return {
      async once(basis, send) {
        const sentAt = Date.now();
        const known = earlier?.get(basis);
        earlier?.delete(basis);
        // A clock that was set back leaves the age unknown.
        if (known && sentAt >= known.sentAt && sentAt - known.sentAt <= MAX_AGE_MILLISECONDS) return known.result;
        const result = await send();
        if (!result.error && (room -= result.stdout.length) >= 0) trials.set(basis, { result, sentAt });
        return result;
      },
      keepFor: (question) => this.keep(question, trials),
    };
  }

  private keep(question: string, trials: Trials): void {
    const { byQuestion } = this;
    if (trials.size === 0) return;
    byQuestion.set(question, trials);
    setTimeout(() => byQuestion.delete(question), MAX_AGE_MILLISECONDS).unref();
    const [oldest = ''] = byQuestion.keys();
    if (byQuestion.size > MAX_QUESTIONS) byQuestion.delete(oldest);
  }
}
