import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import path from 'node:path';
import { pipeline } from 'node:stream';
import { CHECKOUT } from './checkout.ts';
import { afterFile, clusterEnv, live, writeFile } from './cluster.ts';

export const CHART = path.join(CHECKOUT, 'helm-chart');

export const valuesFlag = (values) => `--values=${writeFile('values.yaml', JSON.stringify(values))}`;

/**
 * A loopback URL whose connections come out of a busybox pod and go to a Service's cluster address.
 * `kubectl port-forward` would go around the Service, straight to one pod.
 */
export async function relayTo(namespace, service, from) {
  const { clusterIP, ports } = (await live(namespace, 'service', service)).spec;
  const exec = ['exec', '--stdin', `--namespace=${from.namespace}`, from.pod, '--'];
  const children = [];
  const relay = createServer({ noDelay: true }, (socket) => {
    const options = { env: clusterEnv, stdio: ['pipe', 'pipe', 'ignore'] };
    const child = spawn('kubectl', [...exec, 'nc', clusterIP, String(ports[0].port)], options);
    children.push(child);
    pipeline(socket, child.stdin, () => {});
    pipeline(child.stdout, socket, () => {});
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  afterFile(() => {
    relay.close();
    for (const child of children) child.kill();
  });
  return `http://127.0.0.1:${relay.address().port}`;
}
