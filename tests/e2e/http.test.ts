import { expect, test } from 'vitest';
import { CLIENTS, startHttp } from '../support/http.ts';

test.each(CLIENTS)('the %s client reads', async (kind) => {
  const server = await startHttp();
  const { json } = await server.connect(kind);
  expect((await json('kubectl_get', { resourceType: 'namespace', name: 'default' })).kind).toBe('Namespace');
  expect(await server.stop()).toBe(0);
});
