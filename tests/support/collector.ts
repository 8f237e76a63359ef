// OTLP receivers on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { afterFile } from './cluster.ts';

export async function listenOnLoopback(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterFile(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

function withPlainAttributes(item) {
  const entries = item.attributes.map(({ key, value }) => [key, Object.values(value)[0]]);
  return { ...item, attributes: Object.fromEntries(entries) };
}

/** Records every export. `spans`, `points` and `resource` need the protocol http/json. */
export async function startCollector(protocol = 'http/json') {
  const requests = [];
  const receive = async (request, response) => {
    requests.push({ path: request.url, headers: request.headers, body: String(await buffer(request)) });
    if (protocol !== 'grpc') return response.end();
    response.setHeader('content-type', 'application/grpc');
    response.addTrailers({ 'grpc-status': '0' });
    response.end(Buffer.alloc(5));
  };
  const url = await listenOnLoopback((protocol === 'grpc' ? createHttp2Server : createServer)(receive));
  const exported = (key) => requests.flatMap(({ body }) => JSON.parse(body)[key] ?? []);
  return {
    url,
    requests,
    resource: () => withPlainAttributes(exported('resourceSpans')[0].resource).attributes,
    spans: () =>
      exported('resourceSpans')
        .flatMap(({ scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans))
        .map(withPlainAttributes),
    points: (name) => {
      const metric = exported('resourceMetrics')
        .at(-1)
        .scopeMetrics[0].metrics.find((each) => each.name === name);
      return (metric.sum ?? metric.histogram).dataPoints.map(withPlainAttributes);
    },
  };
}
