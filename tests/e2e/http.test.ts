import { readFileSync } from 'node:fs';
import { Client, SSEClientTransport } from '@modelcontextprotocol/client';
import { beforeAll, describe, expect, test } from 'vitest';
import { apply, createNamespace, live, writeFile } from '../support/cluster.ts';
import { CLIENTS, heldCall, messagesIn, openSession, rpc, send, startHttp, TOKEN, toolCall } from '../support/http.ts';
import { configMap, secret } from '../support/objects.ts';

const NAMES = Array.from({ length: 20 }, (_, index) => `map-${index}`);
const auditLog = writeFile('audit.jsonl', '');
let namespace, server;

const read = (name) => ({ resourceType: 'configmap', name, namespace });

beforeAll(async () => {
  namespace = await createNamespace('http');
  await apply(namespace, ...NAMES.map((name) => configMap(name)), secret('db', { password: 'hunter2-hunter2' }));
  server = await startHttp({ AUDIT_LOG: auditLog });
});

describe.each(CLIENTS)('the %s client', (kind) => {
  test('lists, reads and writes, with Secrets masked', async () => {
    const { client, json, text } = await server.connect(kind);
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain('kubectl_get');
    expect((await client.listPrompts()).prompts[0].name).toBe('k8s-diagnose');
    expect((await client.readResource({ uri: `k8s://${namespace}/pods` })).contents[0].text).toBe('[]');
    expect((await json('kubectl_get', { resourceType: 'secret', name: 'db', namespace })).data.password).toBe('***');
    await text('kubectl_apply', { manifest: JSON.stringify(configMap(`by-${kind}`)), namespace });
    expect(await live(namespace, 'configmap', `by-${kind}`)).toBeDefined();
  });

  test('gets only its own replies while others use the same ids, and after one reconnects', async () => {
    const readAll = async ({ json }, names) => {
      const objects = await Promise.all(names.map((name) => json('kubectl_get', read(name))));
      expect(objects.map(({ metadata }) => metadata.name)).toEqual(names);
    };
    const [first, second] = await Promise.all([server.connect(kind), server.connect(kind)]);
    await Promise.all([readAll(first, NAMES), readAll(second, NAMES.toReversed())]);
    await first.client.close();
    const again = await server.connect(kind);
    await Promise.all([readAll(again, NAMES), readAll(second, NAMES.toReversed())]);
  });

  test('gets progress while a call runs', async () => {
    const { text } = await server.connect(kind);
    const held = heldCall(namespace);
    const progress = [];
    const result = text('kubectl_wait', held.args, { onprogress: ({ message }) => progress.push(message) });
    await expect.poll(() => progress.join()).toContain('Still working');
    await held.finish();
    expect(await result).toContain('condition met');
  });

  test('ends the kubectl of its call by disconnecting', async () => {
    const { client, call } = await server.connect(kind);
    const held = heldCall(namespace);
    const result = call('kubectl_wait', held.args).catch((error) => error);
    await held.started();
    await client.close();
    await held.ended();
    expect(await result).toBeInstanceOf(Error);
    const auditLine = () => readFileSync(auditLog, 'utf8').match(`${held.args.name}.*`)?.[0];
    await expect.poll(auditLine).toContain('"outcome":"cancelled"');
  });
});

describe('/mcp', () => {
  test('answers a lone call as a message event, with no session', async () => {
    const { status, headers, body } = await server.post(toolCall('kubectl_get', read('map-1'), 'own-id'));
    expect([status, headers['content-type'], headers['mcp-session-id']]).toEqual([200, 'text/event-stream', undefined]);
    const [reply] = messagesIn(body);
    expect([reply.id, JSON.parse(reply.result.content[0].text).metadata.name]).toEqual(['own-id', 'map-1']);
  });

  test.each([
    ['a read', () => toolCall('kubectl_get', read('map-2'))],
    ['an unknown tool', () => toolCall('no_such_tool')],
    ['bad parameters', () => rpc('tools/call', { arguments: 1 })],
    ['an unknown revision', () => toolCall('ping'), { 'mcp-protocol-version': '1999-01-01' }],
    ['a client that takes no streams', () => toolCall('ping'), { accept: 'application/json' }],
  ])("answers %s alone just as the SDK's handler does in a batch", async (_, call, headers) => {
    const [alone, batched] = [await server.post(call(), { headers }), await server.post([call()], { headers })];
    const gist = ({ status, body }) => [status, status === 200 ? messagesIn(body) : JSON.parse(body)];
    expect(gist(alone)).toEqual(gist(batched));
  });

  test('takes a notification with 202', async () => {
    expect((await server.post({ jsonrpc: '2.0', method: 'notifications/initialized' })).status).toBe(202);
  });

  test.each(['GET', 'DELETE'])('answers %s with 405', async (method) => {
    const { status, body } = await send(`${server.url}/mcp`, { method });
    expect([status, JSON.parse(body)]).toMatchObject([405, { jsonrpc: '2.0', error: { code: -32000 }, id: null }]);
  });
});

describe('/sse', () => {
  test('names the endpoint first, accepts a POST and replies on the stream', async () => {
    const session = await openSession(server.url);
    expect(session.endpoint).toMatch(/\/messages\?sessionId=[\w-]+$/);
    expect(await send(session.endpoint, { body: toolCall('ping') })).toMatchObject({ status: 202, body: 'Accepted' });
    await expect.poll(session.messages).toEqual([{ jsonrpc: '2.0', id: 1, result: { content: [] } }]);
  });

  test('serves the newer client library too', async () => {
    const client = new Client({ name: 'test-client', version: '1.0.0' });
    const requestInit = { headers: { 'X-MCP-AUTH': TOKEN } };
    await client.connect(new SSEClientTransport(new URL('/sse', server.url), { requestInit }));
    const { content } = await client.callTool({ name: 'kubectl_get', arguments: read('map-3') });
    await client.close();
    expect(JSON.parse(content[0].text).metadata.name).toBe('map-3');
  });

  test('forgets a session once its stream is closed', async () => {
    const session = await openSession(server.url);
    session.stream.destroy();
    await expect
      .poll(() => send(session.endpoint, { body: rpc('ping') }))
      .toMatchObject({ status: 404, headers: { 'content-type': 'text/plain; charset=utf-8' } });
  });
});

test('/health and /ready are open to all and say nothing of the cluster', async () => {
  const probe = async (path) => {
    const { status, body } = await send(server.url + path, { token: null, headers: { host: '10.1.2.3:3001' } });
    return [status, JSON.parse(body)];
  };
  expect(await probe('/health')).toEqual([200, { status: 'ok' }]);
  expect(await probe('/ready')).toEqual([200, { status: 'ready', timestamp: expect.any(String) }]);
});

test.each([
  ['ENABLE_UNSAFE_SSE_TRANSPORT', '/sse'],
  ['ENABLE_UNSAFE_STREAMABLE_HTTP_TRANSPORT', '/mcp'],
])('%s=false leaves out %s', async (variable, path) => {
  const { url } = await startHttp({ [variable]: 'false' });
  expect((await send(url + path)).status).toBe(404);
});
