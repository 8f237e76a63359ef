import { expect, test } from 'vitest';
import { SCRIPT } from '../cluster/harness.mjs';
import { cluster, succeed } from '../support/cluster.ts';
import { connect } from '../support/server.ts';

if (!cluster.harnessEnv) console.warn('A real restart of the API server is not tested: it needs the built-in cluster.');

test.runIf(cluster.harnessEnv)('reads recover from a restart of the API server', async () => {
  const server = await connect();
  const read = ['kubectl_get', { resourceType: 'namespace', name: 'default' }];
  const before = await server.json(...read);
  const restart = succeed(SCRIPT, ['restart-api'], { env: cluster.harnessEnv });
  await expect.poll(async () => (await server.call(...read)).isError, { interval: 20 }).toBe(true);
  await restart;
  expect(await server.json(...read)).toEqual(before);
});
