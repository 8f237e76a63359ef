// Stands in for the API servers of a large site, which would use up the benchmark's cores. It is a process of its own,
// speaks HTTP/1.1 and HTTP/2 over TLS, and answers gets, lists and watches from memory. Each port is one cluster, at a distance.
import { once } from 'node:events';
import { createSecureServer } from 'node:http2';
import { createServer } from 'node:net';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { sitesOf } from './site-objects.mjs';

const PATH = /^(\/api\/v1|\/apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?$/;
const OLDEST_VERSION = '2';

const [{ recording, key, cert }] = await once(process, 'message');
const sites = sitesOf(recording);
const clusters = new Map();
const counts = { requests: 0, open: 0, mostOpen: 0 };

function objectsOf(type, namespace) {
  if (!namespace) return type.all;
  type.byNamespace ??= {};
  return (type.byNamespace[namespace] ??= type.all.filter(({ metadata }) => metadata.namespace === namespace));
}

/** It knows `key` and `key=value`, which is all that the analyses ask of these objects. */
function hasLabels({ metadata: { labels = {} } }, selector) {
  return selector
    .split(',')
    .map((term) => term.split('='))
    .every(([name, value]) => (value === undefined ? name in labels : labels[name] === value));
}

function* listParts(objects, { kind, query, accept }) {
  const start = Number(query.get('continue'));
  const end = Math.min(start + Number(query.get('limit') ?? Infinity), objects.length);
  const metadata = end < objects.length ? { continue: String(end), remainingItemCount: objects.length - end } : {};
  const isTable = accept.includes('as=Table');
  const isBrief = accept.includes('as=PartialObject') || query.get('includeObject') === 'Metadata';
  const head = { kind: isTable ? 'Table' : `${kind}List`, metadata, columnDefinitions: [{ name: 'Name' }] };
  let text = `${JSON.stringify(head).slice(0, -1)},"${isTable ? 'rows' : 'items'}":[`;
  for (const [index, whole] of objects.slice(start, end).entries()) {
    const object = isBrief ? { metadata: whole.metadata } : whole;
    const { name, creationTimestamp } = whole.metadata;
    const row = { cells: [name, creationTimestamp], object: query.get('includeObject') === 'None' ? null : object };
    text += (index > 0 ? ',' : '') + JSON.stringify(isTable ? row : object);
    if (text.length < 65_536) continue;
    yield text;
    text = '';
  }
  yield `${text}]}`;
}

/** As the API server does, it refuses a version that is too old, names its oldest, and from that one stays open. */
function watch(objects, { apiVersion, kind, query }, response) {
  const line = (type, object) => `${JSON.stringify({ type, object })}\n`;
  if (query.get('resourceVersion') !== OLDEST_VERSION) {
    return response.end(line('ERROR', { code: 410, message: `too old resource version: 1 (${OLDEST_VERSION})` }));
  }
  response.flushHeaders();
  for (const object of objects) response.write(line('ADDED', { apiVersion, kind, ...object }));
  return setTimeout(() => response.end(), 1000 * Number(query.get('timeoutSeconds')));
}

function answer({ discovery, types }, { url, headers: { accept } }, response) {
  const { pathname, searchParams: query } = new URL(url, 'https://site');
  const send = (status, body) => response.writeHead(status).end(JSON.stringify(body));
  const notFound = (details) =>
    send(404, { kind: 'Status', reason: 'NotFound', code: 404, message: 'not found', details });
  response.setHeader('content-type', 'application/json');
  if (discovery[pathname]) return send(200, { kind: 'APIGroupDiscoveryList', items: discovery[pathname] });
  const [, root, namespace, plural, name] = PATH.exec(pathname) ?? [];
  const type = types[`${root}/${plural}`];
  if (!type) return notFound({});
  const asked = { apiVersion: root.replace(/^\/apis?\//, ''), kind: type.kind, query, accept };
  const selector = query.get('labelSelector');
  const objects = objectsOf(type, namespace).filter((object) => !selector || hasLabels(object, selector));
  if (query.has('watch')) return watch(objects, asked, response);
  if (objects.length === 0 && !name) return response.end([...listParts(objects, asked)].join(''));
  if (!name) return Readable.from(listParts(objects, asked)).pipe(response);
  const found = objects.find(({ metadata }) => metadata.name === name);
  return found
    ? send(200, { apiVersion: asked.apiVersion, kind: type.kind, ...found })
    : notFound({ name, kind: plural });
}

const https = createSecureServer({ key, cert, allowHTTP1: true }, (request, response) => {
  const { site, roundTripMs } = clusters.get(request.socket.localPort);
  counts.requests++;
  counts.mostOpen = Math.max(counts.mostOpen, ++counts.open);
  response.on('close', () => counts.open--);
  setTimeout(() => answer(sites[site], request, response), roundTripMs);
});

/** A new connection costs two round trips, for TCP and TLS. A cluster without a `site` never answers. */
async function open(cluster) {
  const server = createServer({ noDelay: true }, async (socket) => {
    socket.on('error', () => {});
    await sleep(2 * cluster.roundTripMs);
    if (cluster.site) https.emit('connection', socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  clusters.set(server.address().port, cluster);
  return `https://127.0.0.1:${server.address().port}`;
}

// A message names clusters to open, or none. Its answer has the counts since the last one.
process.on('message', async (wanted) => {
  process.send({ urls: await Promise.all(wanted.map(open)), ...counts });
  Object.assign(counts, { requests: 0, mostOpen: 0 });
});
process.on('disconnect', () => process.exit());
process.send('ready');
