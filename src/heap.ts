// V8's settings for a server over stdio, which sits beside a client and may live for only a few dozen calls. They would
// cost an HTTP server throughput.
import { setFlagsFromString } from 'node:v8';

const QUICK = [
  '--semi-space-growth-factor=1',
  '--always-sparkplug',
  // So small a heap is swept sooner than helper threads are woken.
  '--no-parallel-scavenge',
  // Inlining takes the optimizer several MiB, which the process never gives back.
  '--no-turbo-inlining',
].join(' ');
/** Young garbage is swept early: while a call waits for the cluster, and seldom in the middle of its work. */
const SMALL = '--optimize-for-size --heap-growing-percent=0 --minor-gc-task-trigger=50';
const ROOMY = '--no-optimize-for-size --heap-growing-percent=80 --minor-gc-task-trigger=80';

let isSmall = false;
let heavyCalls = 0;

/** Before start-up has ended, this would void Node's code cache. */
export function keepHeapSmall(): void {
  isSmall = true;
  setFlagsFromString(`${QUICK} ${SMALL}`);
}

/** For a call to many clusters. It trades about 20 MiB for fewer full collections. */
export async function withRoomyHeap<T>(work: () => Promise<T>): Promise<T> {
  if (!isSmall) return work();
  if (heavyCalls++ === 0) setFlagsFromString(ROOMY);
  try {
    return await work();
  } finally {
    if (--heavyCalls === 0) setFlagsFromString(SMALL);
  }
}
