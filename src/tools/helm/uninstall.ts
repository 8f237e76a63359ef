import * as argument from '../arguments.ts';
import { defineTool } from '../tool.ts';
import { helmFailure, helmReply, release, timeoutSeconds } from './shared.ts';

export const uninstallHelmChart = defineTool({
  name: 'uninstall_helm_chart',
  description: 'Remove a Helm release and its objects.',
  effect: 'remove',
  input: { name: release, namespace: argument.namespace, context: argument.context },
  failure: helmFailure,
  run: ({ name }, cluster) =>
    helmReply(cluster, { name }, 'uninstalled', () =>
      cluster.helm.uninstall({ name, timeoutSeconds: timeoutSeconds() }),
    ),
});
