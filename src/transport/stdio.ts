import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { log } from '../observe/log.ts';
import type { App } from '../server/app.ts';
import { createServer } from '../server/server.ts';

/** A running transport. */
export interface Serving {
  /** Stops taking calls. It resolves when the process may exit. */
  close(): Promise<void>;
}

export function serveOverStdio(app: App, onClientGone: () => void): Serving {
  const handle = serveStdio(() => createServer(app, { remote: false }), {
    onerror: (error) => log(`protocol error: ${error.name}`),
  });
  process.stdin.on('end', onClientGone).on('close', onClientGone).on('pause', onClientGone);
  process.stdout.on('error', onClientGone);
  return handle;
}
