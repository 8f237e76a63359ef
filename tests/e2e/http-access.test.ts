import { once } from 'node:events';
import { renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import path from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { writeFile, writeFiles } from '../support/cluster.ts';
import { open, openSession, rpc, send, startHttp, TOKEN, tokenFile } from '../support/http.ts';

const PING = rpc('ping');
const ROUTES = [
  ['/mcp', PING],
  ['/sse', undefined],
  ['/messages?sessionId=any', PING],
];
const fileOf = (...tokens) => JSON.stringify({ version: 1, tokens });
const statusFor = async (server, token) => (await server.post(PING, { token })).status;

let server;
beforeAll(async () => {
  const MCP_AUTH_TOKEN_FILE = tokenFile({ name: 'ci', token: 'token-of-ci' }, { name: 'ops', token: 'token-of-ops' });
  server = await startHttp({ MCP_AUTH_TOKEN_FILE });
});

describe.each(ROUTES)('%s', (route, body) => {
  test('needs a token', async () => {
    const reply = await send(server.url + route, { body, token: null });
    expect([reply.status, reply.headers['www-authenticate']]).toEqual([401, 'Bearer']);
    expect(JSON.parse(reply.body)).toEqual({
      jsonrpc: '2.0',
      error: { code: -32001, message: 'Unauthorized' },
      id: null,
    });
  });

  test('refuses a wrong token', async () => {
    const reply = await send(server.url + route, { body, token: `${TOKEN}x` });
    expect([reply.status, JSON.parse(reply.body).error]).toEqual([403, { code: -32002, message: 'Forbidden' }]);
  });

  test.each([
    ['Host', 'rebound.example'],
    ['Origin', 'https://rebound.example'],
    ['Origin', 'null'],
  ])('refuses the %s %s', async (header, value) => {
    const reply = await send(server.url + route, { body, headers: { [header]: value } });
    expect(reply.status).toBe(403);
    const message = route === '/mcp' ? JSON.parse(reply.body).error.message : reply.body;
    expect(message).toMatch(new RegExp(`^Invalid ${header} header`));
  });
});

test.each([TOKEN, 'token-of-ci'])('%s is accepted in either header', async (token) => {
  for (const headers of [{ 'X-MCP-AUTH': token }, { Authorization: `bearer ${token}` }]) {
    expect((await server.post(PING, { token: null, headers })).status).toBe(200);
  }
});

test('a stranger is refused before the body has arrived', async () => {
  const headers = { 'content-type': 'application/json', 'content-length': 1000 };
  const outgoing = request(`${server.url}/mcp`, { method: 'POST', headers });
  outgoing.flushHeaders();
  const [response] = await once(outgoing, 'response');
  outgoing.destroy();
  expect(response.statusCode).toBe(401);
});

test('an SSE session belongs to the caller that opened it', async () => {
  const { endpoint } = await openSession(server.url, { token: 'token-of-ci' });
  const statuses = ['token-of-ops', TOKEN, 'token-of-ci'].map((token) => send(endpoint, { body: PING, token }));
  expect((await Promise.all(statuses)).map(({ status }) => status)).toEqual([404, 404, 202]);
});

describe('allowed hosts', () => {
  test('a list replaces the loopback names', async () => {
    const { url } = await startHttp({ DNS_REBINDING_ALLOWED_HOST: 'Mcp.Example , kubegate.tools.svc:3001' });
    const status = async (host) => (await open(`${url}/mcp`, { body: PING, headers: { host } })).resume().statusCode;
    const hosts = ['mcp.example:8443', 'kubegate.tools.svc:3001', 'kubegate.tools.svc:3002', 'localhost'];
    expect(await Promise.all(hosts.map(status))).toEqual([200, 200, 403, 403]);
  });

  test('the check can be switched off', async () => {
    const { post } = await startHttp({ DNS_REBINDING_PROTECTION: 'False' });
    expect((await post(PING, { headers: { host: 'any.example', origin: 'https://other.example' } })).status).toBe(200);
  });
});

describe('the token file', () => {
  test('follows the swap of a mounted Secret', async () => {
    const mount = writeFiles({
      'first/tokens.yaml': fileOf({ name: 'ci', token: 'old' }),
      'second/tokens.yaml': fileOf({ name: 'ci', token: 'new' }),
    });
    const inMount = (name) => path.join(mount, name);
    symlinkSync('first', inMount('..data'));
    symlinkSync('..data/tokens.yaml', inMount('tokens.yaml'));
    const own = await startHttp({ MCP_AUTH_TOKEN_FILE: inMount('tokens.yaml') });
    const { endpoint } = await openSession(own.url, { token: 'old' });
    expect([await statusFor(own, 'old'), await statusFor(own, 'new')]).toEqual([200, 403]);

    symlinkSync('second', inMount('..data_tmp'));
    renameSync(inMount('..data_tmp'), inMount('..data'));
    rmSync(inMount('first'), { recursive: true });
    expect([await statusFor(own, 'old'), await statusFor(own, 'new')]).toEqual([403, 200]);
    expect((await send(endpoint, { body: PING, token: 'old' })).status).toBe(403);
    expect((await send(endpoint, { body: PING, token: 'new' })).status).toBe(202);
  });

  test('a new identity ends the use of an open SSE session', async () => {
    const file = tokenFile({ name: 'ci', token: 'same' });
    const own = await startHttp({ MCP_AUTH_TOKEN_FILE: file });
    const { endpoint } = await openSession(own.url, { token: 'same' });
    writeFileSync(file, fileOf({ name: 'ci', token: 'same', user: 'viewer' }));
    expect((await send(endpoint, { body: PING, token: 'same' })).status).toBe(404);
  });

  test.each([
    ['malformed', (file) => writeFileSync(file, 'version: 1\ntokens: [')],
    ['missing', (file) => rmSync(file)],
  ])('once it is %s, no named token works until it is corrected', async (_, spoil) => {
    const file = tokenFile({ name: 'ci', token: 'named' });
    const own = await startHttp({ MCP_AUTH_TOKEN: '', MCP_AUTH_TOKEN_FILE: file });
    spoil(file);
    expect([await statusFor(own, 'named'), await statusFor(own, null)]).toEqual([403, 401]);
    await expect.poll(own.output).toContain('No named token is accepted');
    writeFileSync(file, fileOf({ name: 'ci', token: 'named' }));
    expect(await statusFor(own, 'named')).toBe(200);
  });
});

describe('the start', () => {
  test.each([
    [{ HOST: '0.0.0.0', MCP_AUTH_TOKEN: ' ' }, 'MCP_AUTH_BY_PROXY=true'],
    [{ HOST: '::', MCP_AUTH_TOKEN: '' }, 'beyond loopback'],
    [{ MCP_AUTH_TOKEN_FILE: writeFile('tokens.yaml', 'tokens: []') }, 'at version'],
    [{ MCP_AUTH_TOKEN_FILE: 'absent.yaml' }, 'cannot be read'],
    [{ MCP_AUTH_TOKEN_FILE: tokenFile({ name: 'ci', token: TOKEN }) }, 'repeats MCP_AUTH_TOKEN'],
    [{ DNS_REBINDING_ALLOWED_HOST: 'https://mcp.example' }, 'no scheme'],
  ])('stops in case %#, saying why', async (env, reason) => {
    await expect(startHttp(env)).rejects.toThrow(new RegExp(`code 1: .*${reason}`));
  });

  test('stops if the port is taken', async () => {
    await expect(startHttp({ PORT: new URL(server.url).port })).rejects.toThrow(/code 1: .*cannot listen.*EADDRINUSE/);
  });

  test('needs no token on loopback', async () => {
    expect(await statusFor(await startHttp({ HOST: '', MCP_AUTH_TOKEN: '' }), null)).toBe(200);
  });

  test('needs none beyond it if a proxy authenticates', async () => {
    const env = { HOST: '0.0.0.0', MCP_AUTH_TOKEN: '', MCP_AUTH_BY_PROXY: 'true', ALLOWED_TOOLS: 'ping' };
    const { url, stop } = await startHttp(env);
    const { status } = await send(`http://127.0.0.1:${new URL(url).port}/mcp`, { body: PING, token: null });
    await stop();
    expect(status).toBe(200);
  });

  test('still asks for a token that is set, proxy or not', async () => {
    expect(await statusFor(await startHttp({ MCP_AUTH_BY_PROXY: 'true' }), null)).toBe(401);
  });
});
