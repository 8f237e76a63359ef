import { isDeepStrictEqual } from 'node:util';
import {
  isJSONRPCNotification,
  isJSONRPCRequest,
  isJSONRPCResponse,
  type JSONRPCMessage,
  type RequestId,
} from '@modelcontextprotocol/server';
import { SSEServerTransport } from '@modelcontextprotocol/server-legacy/sse';
import type { Express, Request, Response } from 'express';
import type { Caller } from '../../guard/call.ts';
import type { App } from '../../server/app.ts';
import { createServer } from '../../server/server.ts';
import type { Capacity, FreeSlot } from './capacity.ts';
import { endAtExpiry, startEventStream } from './event-stream.ts';
import type { HttpGuard } from './http-guard.ts';
import { INVALID_REQUEST, Rejection } from './rejection.ts';

/** More than the largest reply. A client that is this far behind has stopped reading. */
const MAX_UNREAD_BYTES = 20_000_000;

/** The SDK's `isSpecType` would keep 900 more schemas in memory, in a server over stdio too. */
function isMessage(value: unknown): value is JSONRPCMessage {
  return isJSONRPCRequest(value) || isJSONRPCNotification(value) || isJSONRPCResponse(value);
}

/** One caller's stream. A call outlives the POST that brought it, so it counts as running until it is answered. */
class SseSession extends SSEServerTransport {
  private readonly running = new Map<RequestId | undefined, FreeSlot>();

  constructor(
    readonly caller: Caller,
    private readonly stream: Response,
    private readonly calls: Capacity,
  ) {
    super('/messages', stream);
    startEventStream(stream);
    stream.on('close', () => this.running.forEach((release) => release()));
  }

  async receive(request: Request, response: Response, message: unknown): Promise<void> {
    if (!isMessage(message)) {
      throw new Rejection(400, 'Invalid Request: the body is not one JSON-RPC message', { code: INVALID_REQUEST });
    }
    if (isJSONRPCRequest(message)) {
      if (this.running.has(message.id)) {
        throw new Rejection(400, 'Invalid Request: a running call has this id', { code: INVALID_REQUEST });
      }
      this.running.set(message.id, this.calls.take(this.caller));
    } else if (isJSONRPCNotification(message) && message.method === 'notifications/cancelled') {
      const id = message.params?.requestId;
      if (typeof id === 'string' || typeof id === 'number') this.finish(id);
    }
    await this.handlePostMessage(request, response, message);
  }

  override async send(message: JSONRPCMessage): Promise<void> {
    if (this.stream.writableLength > MAX_UNREAD_BYTES) return void this.stream.destroy();
    await super.send(message);
    if (!('method' in message)) this.finish(message.id);
  }

  private finish(id: RequestId | undefined): void {
    this.running.get(id)?.();
    this.running.delete(id);
  }
}

/** The older HTTP+SSE transport. Gives the function that ends its streams. */
export function routeSse(routes: Express, app: App, guard: HttpGuard): () => void {
  const sessions = new Map<unknown, SseSession>();

  routes.get('/sse', async (request, response) => {
    const { caller, expires } = await guard.admit(request, response, '/sse');
    endAtExpiry(response, expires);
    response.on('close', guard.streams.take(caller));
    const session = new SseSession(caller, response, guard.calls);
    sessions.set(session.sessionId, session);
    response.on('close', () => sessions.delete(session.sessionId));
    await createServer(app, caller).connect(session);
  });

  routes.post('/messages', async (request, response) => {
    const { caller } = await guard.admit(request, response, '/sse');
    const message = await guard.readBody(caller, request, response);
    const session = sessions.get(request.query.sessionId);
    // The identity is compared too, so that a change to the token file reaches sessions that are already open.
    if (!session || !isDeepStrictEqual(session.caller, caller)) {
      throw new Rejection(404, 'Session not found. Open a new one at /sse.', { plain: true });
    }
    await session.receive(request, response, message);
  });

  return () => sessions.forEach((session) => void session.close());
}
