import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { afterFile, credentials } from './cluster.ts';

/** Starts a server on a free loopback port, counts its connections, and closes it after the file. */
export async function listen(server) {
  const sockets = new Set();
  let connections = 0;
  server.on('connection', (socket) => {
    connections++;
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => sockets.forEach((socket) => socket.destroy());
  afterFile(() => (cut(), server.close()));
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}`, connections: () => connections, cut };
}

export function serveFiles(files) {
  return listen(createHttpServer(({ url }, response) => response.writeHead(url in files ? 200 : 404).end(files[url])));
}

export function joinToCluster(socket) {
  const { hostname, port } = new URL(credentials().cluster.server);
  const upstream = connect(Number(port), hostname).on('error', () => socket.destroy());
  socket
    .on('close', () => upstream.destroy())
    .pipe(upstream)
    .pipe(socket);
}

/** Another address for the test cluster, whose connections a test can count and cut. */
export async function relayToCluster() {
  const relay = await listen(createServer(joinToCluster));
  return { ...relay, cluster: { ...credentials().cluster, server: `https://127.0.0.1:${relay.port}` } };
}
