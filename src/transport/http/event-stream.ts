import type { ServerResponse } from 'node:http';

const KEEP_ALIVE_MILLISECONDS = 15_000;

/** Makes a response an event stream that proxies neither buffer nor take for idle. */
export function startEventStream(response: ServerResponse): void {
  response.setHeader('Content-Type', 'text/event-stream');
  response.setHeader('Cache-Control', 'no-cache, no-transform');
  response.setHeader('X-Accel-Buffering', 'no');
  const timer = setInterval(() => response.writableEnded || response.write(': keepalive\n\n'), KEEP_ALIVE_MILLISECONDS);
  response.on('close', () => clearInterval(timer));
}
