import { setMaxListeners } from 'node:events';
import { CallError, TimeoutError } from '../errors.ts';

/** One signal for the two ways in which a call is cut short: the client cancels it, or its time runs out. */
export class Deadline {
  private readonly controller = new AbortController();
  private readonly timeout = new AbortController();
  private readonly started = Date.now();
  private due = 0;
  private timer: NodeJS.Timeout | undefined;
  private readonly cancel = (): void => {
    const reason: unknown = this.client.reason;
    this.controller.abort(reason instanceof CallError ? reason : new CallError('The call was cancelled.'));
  };

  constructor(
    private readonly baseSeconds: number,
    private readonly client: AbortSignal,
  ) {
    // Every concurrent read of one call listens to the signal.
    setMaxListeners(0, this.signal);
    this.allow(0);
    if (client.aborted) this.cancel();
    client.addEventListener('abort', this.cancel);
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** For work that a cancellation must not interrupt. Node makes a signal when it is first asked for, which takes time. */
  timeoutSignal(): AbortSignal {
    setMaxListeners(0, this.timeout.signal);
    return this.timeout.signal;
  }

  /** Makes sure that a wait of this length, starting now, ends before the deadline. */
  allow(seconds: number): void {
    const due = Date.now() + (seconds + this.baseSeconds) * 1000;
    if (due <= this.due || (seconds === 0 && this.timer)) return;
    this.due = due;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      const elapsed = Math.round((Date.now() - this.started) / 1000);
      const error = new TimeoutError(
        `The call timed out after ${elapsed} s. Check that the cluster answers. CALL_TIMEOUT_SECONDS allows more time.`,
      );
      this.controller.abort(error);
      this.timeout.abort(error);
    }, due - Date.now());
  }

  /** Cuts the call short, with this as its error. */
  stop(reason: Error): void {
    this.controller.abort(reason);
  }

  /** Also stops whatever the call left running, such as the other half of a parallel read that failed. */
  end({ abort }: { abort: boolean }): void {
    clearTimeout(this.timer);
    this.client.removeEventListener('abort', this.cancel);
    if (abort) this.cancel();
  }
}
