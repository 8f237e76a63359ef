// The least that a server with kubegate's promises must do for a get or a list of pods. It calls kubegate's own checks
// in a straight line, and has none of its layers: no retries, queues, audit, operations, budgets or paging.
import { Agent, get } from 'node:https';
import { finished } from 'node:stream/promises';
import { Server } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { entriesOf, KubeconfigReader } from '../src/config/kubeconfig.ts';
import { readSettings } from '../src/config/settings.ts';
import { keepHeapSmall } from '../src/heap.ts';
import { parseJson, stringifyJson } from '../src/json.ts';
import { apiPath } from '../src/kubectl/api-path.ts';
import { maskFields } from '../src/masking/fields.ts';
import { BUILT_IN_TYPES } from '../src/model/built-in-types.ts';
import { withoutBookkeeping } from '../src/model/object.ts';
import { findType } from '../src/model/resource-type.ts';
import { judge, limitsFrom } from '../src/policy/limits.ts';
import { Deadline } from '../src/server/deadline.ts';
import { summaryRow } from '../src/tools/read/get/rows.ts';
import { kubectlGet } from '../src/tools/read/get/tool.ts';
import { normalizeArguments } from '../src/tools/validation.ts';

const TABLE = 'application/json;as=Table;v=v1;g=meta.k8s.io';

const settings = readSettings(process.env);
const limits = limitsFrom(settings, undefined);
const kubeconfig = new KubeconfigReader({ files: [settings.KUBECONFIG] });
const { cluster, user } = entriesOf(kubeconfig.read(), kubeconfig.read().currentContext);
const pem = ({ fields }, key) => Buffer.from(fields[`${key}-data`], 'base64');
const { hostname: host, port } = new URL(cluster.fields.server);
const agent = new Agent({
  keepAlive: true,
  ca: pem(cluster, 'certificate-authority'),
  cert: pem(user, 'client-certificate'),
  key: pem(user, 'client-key'),
});

async function fetchJson(path, accept, signal) {
  const response = await new Promise((resolve, reject) =>
    get({ host, port, path, agent, signal, headers: { accept } }, resolve).on('error', reject),
  );
  const chunks = [];
  await finished(response.on('data', (chunk) => chunks.push(chunk)));
  return parseJson(Buffer.concat(chunks).toString());
}

async function answer(given, signal) {
  const input = normalizeArguments(kubectlGet, given);
  kubectlGet.prepare(input);
  const target = { type: findType(BUILT_IN_TYPES, input.resourceType), name: input.name, namespace: input.namespace };
  const principal = { tool: kubectlGet.name, effect: 'read', context: kubeconfig.read().currentContext };
  if (judge(limits, principal, { verb: 'get', ...target }).effect !== 'allow') throw new Error('Refused.');
  if (target.name) return withoutBookkeeping(maskFields(await fetchJson(apiPath(target), 'application/json', signal)));
  const { columnDefinitions, rows } = await fetchJson(apiPath(target, { limit: 200 }), TABLE, signal);
  const headers = columnDefinitions.filter(({ priority }) => !priority).map(({ name }) => name.toUpperCase());
  const items = rows.map(({ cells, object }) => {
    const columns = Object.fromEntries(headers.map((header, index) => [header, String(cells[index])]));
    return summaryRow({ object: maskFields(Object.assign(object, { apiVersion: 'v1', kind: 'Pod' })), columns });
  });
  return { items };
}

serveStdio(() => {
  const server = new Server({ name: 'floor', version: '1' }, { capabilities: { tools: {} } });
  server.setRequestHandler('tools/list', () => ({ tools: [] }));
  server.setRequestHandler('tools/call', async ({ params }, { mcpReq }) => {
    const deadline = new Deadline(settings.CALL_TIMEOUT_SECONDS, mcpReq.signal);
    const data = await answer(params.arguments, deadline.signal).finally(() => deadline.end({ abort: false }));
    return { content: [{ type: 'text', text: stringifyJson(maskFields(data)) }] };
  });
  return server;
});
keepHeapSmall();
