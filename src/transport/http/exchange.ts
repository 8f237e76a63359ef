import { toWebRequest } from '@modelcontextprotocol/node';
import {
  classifyInboundRequest,
  isJSONRPCRequest,
  type JSONRPCMessage,
  type JSONRPCRequest,
  type Server,
  SUPPORTED_PROTOCOL_VERSIONS,
  type Transport,
} from '@modelcontextprotocol/server';
import type { Request, Response } from 'express';
import { startEventStream } from './event-stream.ts';

/** Whether this is one well-formed tool call in a revision that needs no more than `Exchange` offers. */
export function isPlainCall(request: Request, body: unknown): body is JSONRPCRequest {
  const { accept = '' } = request.headers;
  const revision = request.get('mcp-protocol-version');
  return (
    isJSONRPCRequest(body) &&
    body.method === 'tools/call' &&
    accept.includes('application/json') &&
    accept.includes('text/event-stream') &&
    (revision === undefined || SUPPORTED_PROTOCOL_VERSIONS.includes(revision)) &&
    classifyInboundRequest({ httpMethod: 'POST', body }).kind === 'legacy'
  );
}

/**
 * Answers one call straight on Node's response. The SDK's handler goes through web requests and web streams, which
 * cost more time and memory than the read itself.
 */
export class Exchange implements Transport {
  onclose: Transport['onclose'];
  onmessage: Transport['onmessage'];

  constructor(private readonly response: Response) {}

  /** Only traces use the request's headers, so they are copied only if `traced`. */
  async answer(server: Server, call: JSONRPCRequest, traced: boolean): Promise<void> {
    const extra = traced ? { request: await toWebRequest(this.response.req, null) } : undefined;
    await server.connect(this);
    this.onmessage?.(call, extra);
  }

  async start(): Promise<void> {
    startEventStream(this.response);
    this.response.on('close', () => this.response.writableEnded || this.onclose?.());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (this.response.writableEnded) return;
    const event = `event: message\ndata: ${JSON.stringify(message)}\n\n`;
    if ('method' in message) this.response.write(event);
    else this.response.end(event);
  }

  async close(): Promise<void> {
    this.response.destroy();
  }
}
