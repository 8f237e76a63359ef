// A cluster with many custom kinds. One is real, and a relay adds forty that have no objects.
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { beforeAll, expect, test, vi } from 'vitest';
import { callApi } from '../support/api.ts';
import { apply, createNamespace, deleteAfterFile, kubeconfigOf, unique, writeFile } from '../support/cluster.ts';
import { listen } from '../support/loopback.ts';
import { widgetDefinition } from '../support/objects.ts';
import { connect } from '../support/server.ts';

const group = `${unique('kinds')}.example`;
const ADDED = Array.from({ length: 40 }, (_, index) => `thing${index}s`);
const SKIPPED = /Not checked, because they had no objects \d+ s before this call: \d+ kinds/;
const asked = [];
let server, namespace;

const widget = (name) => ({
  apiVersion: `${group}/v1`,
  kind: 'Widget',
  metadata: { name },
  status: { conditions: [{ type: 'Ready', status: 'False', reason: 'NoDisk' }] },
});

function addedTo(url) {
  if (url.includes('/customresourcedefinitions?')) {
    return ADDED.map((name) => ({ cells: [`${name}.added.example`], metadata: { name: `${name}.added.example` } }));
  }
  const resources = ADDED.map((resource) => ({
    resource,
    responseKind: { kind: resource },
    scope: 'Namespaced',
    verbs: ['list'],
  }));
  return url === '/apis' && [{ metadata: { name: 'added.example' }, versions: [{ version: 'v1', resources }] }];
}

async function relay(request, response) {
  const { method, url, headers } = request;
  asked.push(url);
  if (url.startsWith('/apis/added.example/')) return response.end('{"items":[]}');
  const { host: _host, 'accept-encoding': _encoding, ...passed } = headers;
  const answer = await callApi(method, url, passed, await text(request));
  const added = addedTo(url);
  if (!added) return answer.pipe(response.writeHead(answer.statusCode, answer.headers));
  const list = JSON.parse(await text(answer));
  response.setHeader('content-type', answer.headers['content-type']);
  const key = list.kind === 'Table' ? 'rows' : 'items';
  return response.end(JSON.stringify({ ...list, [key]: [...list[key], ...added] }));
}

/** The reply, and how often the real kind was listed for it. */
async function counted(tool, input = {}) {
  asked.length = 0;
  const reply = await server.text(tool, { namespace, ...input });
  return { reply, lists: asked.filter((url) => /\/widgets\?limit/.test(url) && url.includes(group)).length };
}

beforeAll(async () => {
  namespace = await createNamespace('kinds');
  deleteAfterFile('customresourcedefinition', `widgets.${group}`);
  await apply(undefined, widgetDefinition(group));
  const { url } = await listen(createServer(relay));
  server = await connect({
    KUBECONFIG: writeFile('config', kubeconfigOf({ relayed: { cluster: { server: url }, user: {} } })),
  });
  await vi.waitFor(() => server.json('kubectl_get', { resourceType: `widgets.${group}` }), {
    timeout: 30_000,
    interval: 250,
  });
});

test("a kind's first object, broken, between two calls: the second says what it did not read, and how to", async () => {
  expect(await counted('diagnose')).toEqual({ reply: expect.not.stringMatching(SKIPPED), lists: 1 });
  await apply(namespace, widget('first'));
  const { reply, lists } = await counted('diagnose');
  expect([lists, asked.filter((url) => url.includes('added.example'))]).toEqual([0, []]);
  expect(reply).toMatch(SKIPPED);
  expect(reply).not.toMatch(/No problem found among/);
  expect((await counted('diagnose', { resourceType: `widgets.${group}`, name: 'first' })).reply).toContain('NoDisk');
  expect((await counted('diagnose')).reply).toContain('NoDisk');
});

test('a preview reads every kind, and after a write so does what_changed', async () => {
  namespace = await createNamespace('kinds');
  await counted('what_changed');
  expect(await counted('what_changed')).toEqual({ reply: expect.stringMatching(SKIPPED), lists: 0 });
  await apply(namespace, widget('second'));
  const preview = await server.text('kubectl_delete', { resourceType: 'namespace', name: namespace, dryRun: true });
  expect(preview).toMatch(/widget/i);
  const { reply } = await counted('what_changed');
  expect(reply).toContain('second');
  expect(reply).not.toMatch(SKIPPED);
});

test('of the definitions and the other namespaces, a diagnosis reads only the names', async () => {
  await counted('diagnose');
  const lists = asked.filter((url) => /\/(namespaces|customresourcedefinitions)\?/.test(url));
  expect(lists).toContainEqual(expect.stringMatching(/customresourcedefinitions\?.*includeObject=None/));
  expect(lists).toContainEqual(expect.stringMatching(/namespaces\?.*includeObject=None/));
});
