import * as z from 'zod';
import { InputError } from '../../errors.ts';
import { numberAt } from '../../json.ts';
import * as argument from '../arguments.ts';
import { defineTool } from '../tool.ts';
import { helmFailure, helmReply, release, timeoutSeconds, waiting } from './shared.ts';

export const rollbackHelmChart = defineTool({
  name: 'rollback_helm_chart',
  description: 'Roll a Helm release back to an earlier revision.',
  effect: 'change',
  input: {
    name: release,
    revision: z.int().min(1).optional().describe('The previous one by default'),
    namespace: argument.namespace,
    dryRun: argument.dryRun,
    ...waiting,
    context: argument.context,
  },
  failure: helmFailure,
  async run(input, cluster) {
    const revision = input.revision ?? numberAt((await cluster.releases.history(input.name)).at(-2), 'revision');
    if (revision === undefined) throw new InputError(`The release ${input.name} has no earlier revision.`);
    const request = { ...input, timeoutSeconds: timeoutSeconds(input.timeout) };
    return helmReply(cluster, input, 'rolled back', () => cluster.helm.rollback(request, revision));
  },
});
