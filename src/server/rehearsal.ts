// V8 compiles a function when it is first called, and that was most of the time of a first read. So a server that is
// idle after its start gets a made-up pod once, from memory.
import { InMemoryTransport, type JSONRPCMessage } from '@modelcontextprotocol/server';
import { rehearsalRuntime } from '../guard/rehearsal.ts';
import { NO_OBSERVER } from '../observe/observer.ts';
import { kubectlGet } from '../tools/read/get/tool.ts';
import { Confirmations } from './confirmation.ts';
import { Operations } from './operations.ts';
import { createServer } from './server.ts';

const POD = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web', namespace: 'default', creationTimestamp: '2025-01-01T00:00:00Z', labels: { app: 'web' } },
  spec: {
    containers: [{ name: 'app', image: 'web:1.0', args: ['--port=80'], env: [{ name: 'MODE', value: 'rehearsal' }] }],
    tolerations: [{ key: 'node.kubernetes.io/not-ready', operator: 'Exists' }],
    volumes: [{ name: 'access', projected: { sources: [{ serviceAccountToken: { path: 'token' } }] } }],
  },
  status: { phase: 'Running' },
};

/** It shares nothing with the real server, so it leaves no audit line and no trace. */
export async function rehearse(): Promise<JSONRPCMessage> {
  const runtime = rehearsalRuntime(JSON.stringify(POD));
  const app = {
    settings: runtime.settings,
    runtime,
    tools: [kubectlGet],
    confirmations: new Confirmations(undefined, runtime.triedWrites, async () => false),
    operations: new Operations(runtime),
    audit: undefined,
    observer: NO_OBSERVER,
  };
  const server = createServer(app, { remote: false });
  const [client, transport] = InMemoryTransport.createLinkedPair();
  await server.connect(transport);
  const answer = new Promise<JSONRPCMessage>((resolve) => Object.assign(client, { onmessage: resolve }));
  const params = { name: kubectlGet.name, arguments: { resourceType: 'pod', name: 'web', namespace: 'default' } };
  await client.send({ jsonrpc: '2.0', id: 1, method: 'tools/call', params });
  return answer.finally(() => server.close());
}
