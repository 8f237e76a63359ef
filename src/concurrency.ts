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

export function mapConcurrently<T, R>(items: readonly T[], atOnce: number, job: (item: T) => Promise<R>): Promise<R[]> {
  const slots = new Slots(atOnce);
  return Promise.all(items.map((item) => slots.run(() => job(item))));
}
