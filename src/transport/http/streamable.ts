import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import type { Express } from 'express';
import { isObject } from '../../json.ts';
import type { App } from '../../server/app.ts';
import { createServer } from '../../server/server.ts';
import type { Door } from './door.ts';
import { Rejection } from './rejection.ts';

/** Revision 2025-03-26 lets one body hold a batch of calls. */
function callsIn(body: unknown): number {
  return [body].flat().filter((message) => isObject(message) && 'method' in message && 'id' in message).length;
}

/** Streamable HTTP. Each request gets a server of its own, so that any replica can answer it. */
export function routeStreamable(routes: Express, app: App, door: Door): void {
  routes.all('/mcp', async (request, response) => {
    const caller = door.admit(request, response);
    if (request.method !== 'POST') throw new Rejection(405, 'Method not allowed.', { headers: { Allow: 'POST' } });
    const body = await door.readBody(caller, request, response);
    const listens = isObject(body) && body.method === 'subscriptions/listen';
    const release = listens ? door.streams.take(caller) : door.calls.take(caller, callsIn(body));
    const handler = createMcpHandler(() => createServer(app, caller), { responseMode: 'sse' });
    await toNodeHandler(handler)(request, response, body).finally(release);
  });
}
