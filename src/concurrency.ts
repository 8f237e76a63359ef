import { setImmediate } from 'node:timers/promises';
import { TimeoutError } from './errors.ts';

/** Runs a bounded number of jobs at once, and the rest in order of arrival. */
export class Slots {
  private readonly waiting = new Set<() => void>();

  constructor(private free: number) {}

  async run<T>(job: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    if (this.free > 0) this.free--;
    else await this.turn(signal);
    try {
      return await job();
    } finally {
      const [next] = this.waiting;
      if (next) next();
      else this.free++;
    }
  }

  private turn(signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const start = (): void => {
        this.waiting.delete(start);
        signal?.removeEventListener('abort', leave);
        resolve();
      };
      const leave = (): void => {
        this.waiting.delete(start);
        reject(signal?.reason);
      };
      this.waiting.add(start);
      signal?.addEventListener('abort', leave, { once: true });
    });
  }
}

/** Whose job it is. A call is known by its signal. */
export interface Claimant {
  signal: AbortSignal;
  caller?: string | undefined;
}

/** Slots that calls share. A free one goes to the caller who has the fewest, and then to their call that has the fewest. */
export class FairSlots {
  private readonly waiting = new Map<Claimant, () => void>();
  private readonly held = new Map<Claimant[keyof Claimant], number>();

  /** `busy` tells a call that timed out in the queue what it was waiting for, and what to do. */
  constructor(
    private free: number,
    private readonly busy: string,
    private readonly mostForOneCaller = free,
  ) {}

  async run<T>(job: () => Promise<T>, { signal, caller }: Claimant): Promise<T> {
    signal.throwIfAborted();
    const claimant = { signal, caller };
    const isFree = this.free > 0 && (this.held.get(caller) ?? 0) < this.mostForOneCaller;
    if (isFree) this.count(claimant, 1);
    else await this.turn(claimant);
    try {
      return await job();
    } finally {
      this.count(claimant, -1);
      this.serve();
    }
  }

  private turn(claimant: Claimant): Promise<void> {
    const { signal } = claimant;
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.waiting.delete(claimant);
        const timedOut = signal.reason instanceof TimeoutError;
        reject(timedOut ? new TimeoutError(`The call timed out in this server's queue: ${this.busy}`) : signal.reason);
      };
      signal.addEventListener('abort', leave, { once: true });
      this.waiting.set(claimant, () => {
        signal.removeEventListener('abort', leave);
        resolve();
      });
    });
  }

  private serve(): void {
    if (this.free === 0 || this.waiting.size === 0) return;
    const held = (key: Claimant[keyof Claimant]): number => this.held.get(key) ?? 0;
    const hasFewer = (a: Claimant, b: Claimant): boolean =>
      (held(a.caller) - held(b.caller) || held(a.signal) - held(b.signal)) < 0;
    let next: Claimant | undefined;
    for (const each of this.waiting.keys()) {
      if (held(each.caller) < this.mostForOneCaller && (!next || hasFewer(each, next))) next = each;
    }
    if (!next) return;
    this.count(next, 1);
    this.waiting.get(next)?.();
    this.waiting.delete(next);
  }

  private count({ signal, caller }: Claimant, change: 1 | -1): void {
    this.free -= change;
    for (const key of [signal, caller]) {
      const count = (this.held.get(key) ?? 0) + change;
      if (count > 0) this.held.set(key, count);
      else this.held.delete(key);
    }
  }
}

let lastInLine = Promise.resolve();

/**
 * Lets other calls go on before a piece of heavy work. Those who wait here get one turn of the event loop each, since
 * hundreds of short pieces in one turn hold the others up as a long one does.
 */
export function giveWay(): Promise<void> {
  return (lastInLine = lastInLine.then(() => setImmediate()));
}

export function mapConcurrently<T, R>(items: readonly T[], atOnce: number, job: (item: T) => Promise<R>): Promise<R[]> {
  const slots = new Slots(atOnce);
  return Promise.all(items.map((item) => slots.run(() => job(item))));
}

/** Gives undefined if the time runs out, or the signal fires, first. */
export function within<T>(milliseconds: number, work: Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(resolve, milliseconds, undefined);
    signal?.addEventListener('abort', () => resolve(undefined));
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}
