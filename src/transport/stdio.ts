import { setFlagsFromString } from 'node:v8';
import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { log } from '../observe/log.ts';
import type { App } from '../server/app.ts';
import { createServer } from '../server/server.ts';

/**
 * A stdio server sits beside a client and may live for only a few dozen calls, so it keeps its heap small and compiles
 * eagerly. That would cost an HTTP server throughput. Set before start-up ends, these would void Node's code cache.
 */
const SMALL_AND_QUICK = [
  '--semi-space-growth-factor=1',
  '--optimize-for-size',
  '--always-sparkplug',
  // So small a heap is swept sooner than helper threads are woken.
  '--no-parallel-scavenge',
  // Inlining takes the optimizer several MiB, which the process never gives back.
  '--no-turbo-inlining',
  // Young garbage is then swept while a call waits for the cluster, and seldom in the middle of its work.
  '--minor-gc-task-trigger=30',
].join(' ');

/** A larger one ends the connection, so this lies far above the size at which a call gets a clear error. */
const MAX_MESSAGE_BYTES = 64_000_000;

/** A running transport. */
export interface Serving {
  /** Stops taking calls. It resolves when the process may exit. */
  close(): Promise<void>;
}

export function serveOverStdio(app: App, onClientGone: () => void): Serving {
  const handle = serveStdio(() => createServer(app, { remote: false }), {
    transport: new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: MAX_MESSAGE_BYTES }),
    onerror: (error) => log(`protocol error: ${error.name}`),
  });
  process.stdin.on('end', onClientGone).on('close', onClientGone).on('pause', onClientGone);
  process.stdout.on('error', onClientGone);
  setFlagsFromString(SMALL_AND_QUICK);
  return handle;
}
