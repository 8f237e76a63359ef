// Starts the built server over HTTP, on loopback, and talks to it through the official clients or by hand.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { StreamableHTTPClientTransport as ModernHttp } from '@modelcontextprotocol/client';
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { expect } from 'vitest';
import { afterFile, apply, clusterEnv, succeed, temporaryFolder, unique, writeFile } from './cluster.ts';
import { configMap } from './objects.ts';
import { newClient, SERVER, toolCaller } from './server.ts';

export const TOKEN = 'token-of-the-team';

export const HTTP_ENV = {
  ENABLE_UNSAFE_STREAMABLE_HTTP_TRANSPORT: 'true',
  ENABLE_UNSAFE_SSE_TRANSPORT: 'true',
  HOST: '127.0.0.1',
  PORT: '0',
  MCP_AUTH_TOKEN: TOKEN,
};

export function tokenFile(...tokens) {
  return writeFile('tokens.yaml', JSON.stringify({ version: 1, tokens }));
}

/** The arguments of a kubectl_wait that runs until `finish` is called. */
export function heldCall(namespace) {
  const name = unique('held');
  const isRunning = async () => (await succeed('ps', ['-A', '-ww', '-o', 'args='])).includes(name);
  return {
    args: { resourceType: 'configmap', name, for: 'create', timeoutSeconds: 110, namespace },
    started: () => expect.poll(isRunning).toBe(true),
    ended: () => expect.poll(isRunning).toBe(false),
    finish: () => apply(namespace, configMap(name)),
  };
}

export function rpc(method, params, id = 1) {
  return { jsonrpc: '2.0', id, method, params };
}

export function toolCall(name, args = {}, id = 1) {
  return rpc('tools/call', { name, arguments: args }, id);
}

/** The JSON-RPC messages in an event stream. */
export function messagesIn(stream) {
  return [...stream.matchAll(/^event: message\ndata: (.*)\n/gm)].map(([, data]) => JSON.parse(data));
}

/** Resolves once the headers are in. Unlike fetch, it can set any header. `token: null` sends none. */
export async function open(url, { token = TOKEN, body, method = body ? 'POST' : 'GET', headers, agent = false } = {}) {
  const usual = {
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const outgoing = request(url, { method, agent, headers: { ...usual, ...headers } });
  outgoing.end(typeof body === 'object' ? JSON.stringify(body) : body);
  const [response] = await once(outgoing, 'response');
  outgoing.on('error', () => {});
  return response;
}

export async function send(url, options) {
  const response = await open(url, options);
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

/** An SSE session without a client, for the tests that need its status codes. */
export async function openSession(url, options) {
  const stream = await open(`${url}/sse`, options);
  afterFile(() => stream.destroy());
  let events = '';
  stream.setEncoding('utf8').on('data', (chunk) => (events += chunk));
  await once(stream, 'data');
  const [, endpoint] = /^event: endpoint\ndata: (.*)\n/.exec(events);
  return { stream, endpoint: url + endpoint, messages: () => messagesIn(events) };
}

const TRANSPORTS = {
  modern: (url, options) => new ModernHttp(new URL('/mcp', url), options),
  legacy: (url, options) => new StreamableHTTPClientTransport(new URL('/mcp', url), options),
  sse: (url, options) => new SSEClientTransport(new URL('/sse', url), options),
};

/** Revision 2026-07-28 at /mcp, the older revisions there, and the older revisions over SSE. */
export const CLIENTS = Object.keys(TRANSPORTS);

export async function connectTo(url, kind, { token = TOKEN, headers, onQuestion, fetch } = {}) {
  const client = newClient({ modern: kind === 'modern', onQuestion });
  const requestInit = { headers: { authorization: `Bearer ${token}`, ...headers } };
  afterFile(() => client.close());
  await client.connect(TRANSPORTS[kind](url, { requestInit, fetch }));
  return toolCaller(client);
}

/** A server with both transports and TOKEN, unless `env` says otherwise. It is stopped after the file's last test. */
export async function startHttp(env = {}) {
  const options = { cwd: temporaryFolder(), env: { ...clusterEnv, ...HTTP_ENV, ...env } };
  const child = spawn(process.execPath, [SERVER], options);
  const exited = once(child, 'close').then(([code]) => code);
  const stop = () => (child.kill('SIGTERM'), exited);
  afterFile(stop);
  let output = '';
  const url: string = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => {
        const listening = /listening on (\S+)\n/.exec((output += chunk));
        if (listening) resolve(listening[1]);
      });
    }
    void exited.then((code) => reject(new Error(`The server ended with code ${code}: ${output}`)));
  });
  return {
    url,
    pid: child.pid,
    stop,
    output: () => output,
    connect: (kind, clientOptions) => connectTo(url, kind, clientOptions),
    post: (body, requestOptions) => send(`${url}/mcp`, { body, ...requestOptions }),
  };
}
