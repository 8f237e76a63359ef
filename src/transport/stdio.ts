import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { keepHeapSmall } from '../heap.ts';
import { log } from '../observe/log.ts';
import type { App } from '../server/app.ts';
import { createServer } from '../server/server.ts';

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
  keepHeapSmall();
  return handle;
}
