// Asks several contexts side by side. Each is a whole call of its own, with its own policy, masker and audit line.
import { CallError, InputError, TimeoutError } from '../errors.ts';
import type { ReplyShare } from '../guard/call.ts';
import { withRoomyHeap } from '../heap.ts';
import { type ContextAnswer, labelBytes } from '../output/fleet.ts';
import { ConfirmationNeeded, type Confirmation } from './confirmation.ts';

const MAX_CONTEXTS = 50;
const LEAST_SHARE_BYTES = 1000;
/** Once a context has answered, the others get this long after the latest answer. */
const PATIENCE_SECONDS = 8;
/** The contexts share one processor, so each adds this to the others' time. With 50, a call's usual 25 s become 45. */
const SECONDS_EACH = 0.4;

/** What makes a call one of a fleet. */
export interface Membership {
  context: string;
  share: ReplyShare;
  confirmation: Confirmation;
  /** What is added to its deadline. */
  seconds: number;
}

export interface Member {
  /** Never rejects. */
  answer: Promise<Omit<ContextAnswer, 'context'> & { failure: unknown }>;
  stop(reason: Error): void;
}

/** One question names every context, so that a person is not asked a dozen times in a row. */
function sharedConfirmation(confirmation: Confirmation, contexts: readonly string[]): Confirmation {
  return {
    ...confirmation,
    confirm: (question) => confirmation.confirm({ ...question, context: contexts.join(', ') }),
  };
}

export async function askFleet(
  contexts: readonly string[],
  { confirmation, budget, isShared }: { confirmation: Confirmation; budget: number; isShared: boolean },
  start: (membership: Membership) => Member,
): Promise<ContextAnswer[]> {
  const most = Math.min(MAX_CONTEXTS, Math.floor(budget / LEAST_SHARE_BYTES));
  if (contexts.length > most) {
    throw new InputError(`That is ${contexts.length} contexts, and one reply has room for ${most}. Ask fewer at once.`);
  }
  const bytes = isShared ? Math.floor(budget / contexts.length) : budget;
  const members = contexts.map((context) => ({
    context,
    ...start({
      context,
      share: { bytes, labelBytes: labelBytes(context), contexts: contexts.length },
      seconds: (contexts.length - 1) * SECONDS_EACH,
      confirmation: sharedConfirmation(confirmation, contexts),
    }),
  }));
  const stopAll = (reason: Error): void => members.forEach((member) => member.stop(reason));
  const tooSlow = new TimeoutError(
    `It had not answered ${PATIENCE_SECONDS} s after the others. Pass it as context to give it more time.`,
  );

  let question: ConfirmationNeeded | undefined;
  let open = members.length;
  let timer: NodeJS.Timeout | undefined;
  const answers = await withRoomyHeap(() =>
    Promise.all(
      members.map(async ({ context, answer }) => {
        const { failure, ...given } = await answer;
        open--;
        if (failure instanceof ConfirmationNeeded) {
          question ??= failure;
          stopAll(new CallError('The call starts again once the person has answered.'));
        } else if (failure === undefined) {
          clearTimeout(timer);
          timer = setTimeout(stopAll, (PATIENCE_SECONDS + (open - 1) * SECONDS_EACH) * 1000, tooSlow);
        }
        return { context, ...given };
      }),
    ),
  );
  clearTimeout(timer);
  if (question) throw question;
  return answers;
}
