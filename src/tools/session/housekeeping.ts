import { data } from '../../output/reply.ts';
import { defineTool } from '../tool.ts';

export const ping = defineTool({
  name: 'ping',
  description: 'Check that the server answers.',
  effect: 'read',
  input: {},
  run: () => ({ empty: true }),
});

export const kubectlReconnect = defineTool({
  name: 'kubectl_reconnect',
  description: 'Drop cached connections to the API server, as after a change of network or credentials.',
  effect: 'reset',
  input: {},
  run(_input, cluster) {
    cluster.session.reconnect();
    return data({ success: true, message: 'Cached API connections were dropped. The next call connects anew.' });
  },
});

export const cleanup = defineTool({
  name: 'cleanup',
  description: 'Close all your port forwards. It touches nothing in the cluster.',
  effect: 'remove',
  input: {},
  async run(_input, cluster) {
    await cluster.session.closeForwards();
    return data({ success: true });
  },
});
