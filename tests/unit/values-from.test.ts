import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../src/errors.ts';
import { TriedWrites } from '../../src/execute/tried-writes.ts';
import { planningFor } from '../../src/guard/planning.ts';
import { secretValues } from '../../src/plan/kubectl/secret-values.ts';
import { fillSecret } from '../../src/plan/kubectl/values-from.ts';
import { Confirmations } from '../../src/server/confirmation.ts';
import { valueSourcesOf } from '../../src/tools/write/values-from.ts';
import { fakeCluster, target } from '../support/fake-cluster.ts';
import { creating, guarded } from '../support/guarded.ts';
import '../support/seed.ts';

const VALUE = 'sunflower-in-the-garden';
const TARGET = target('Secret', 'copy');
const rule = (effect, fields) => ({ policy: { rules: [{ name: 'the-rule', effect, ...fields }] } });

/** Writes the key of a Secret in this namespace to an object in shop. */
async function copy(namespace, setUp, to = TARGET) {
  const cluster = fakeCluster();
  cluster.create(target('Secret', 'db', namespace), { data: { password: btoa(VALUE) } });
  const { run, write, questions } = guarded({ ...setUp, cluster });
  const sources = valueSourcesOf({ password: { secret: `${namespace}/db`, key: 'password' } });
  let filled;
  const { error } = await run('kubectl_create', async (call) => {
    filled = await fillSecret(planningFor(call), { command: { flags: [] }, targets: [to] }, { sources }, false);
  });
  if (filled) await write(() => filled.complete(creating(to, filled.fill({}))()), { tool: 'kubectl_create' });
  return { error: error?.message, questions, stored: cluster.get(to)?.data.password };
}

describe('a copy', () => {
  const NO_EXEC = rule('deny', { verbs: ['exec'], namespaces: ['vault', 'shop'] });
  const NO_UPDATE = rule('deny', { verbs: ['update'], names: ['db'] });

  test.each([
    ['vault', {}],
    ['vault', rule('deny', { verbs: ['exec', 'update'], namespaces: ['shop'] })],
    ['shop', NO_EXEC],
    ['shop', NO_UPDATE],
  ])('from %s goes through under %j', async (namespace, setUp) => {
    expect(await copy(namespace, setUp)).toEqual({ questions: [], stored: btoa(VALUE) });
  });

  test.each([
    ['shop', rule('deny', { verbs: ['get'], names: ['db'] }), 'get secrets/db'],
    ['vault', rule('deny', { verbs: ['get'], names: ['db'] }), 'get secrets/db'],
    ['vault', { env: { ALLOWED_NAMESPACES: 'shop' } }, 'ALLOWED_NAMESPACES'],
    ['vault', NO_UPDATE, 'update secrets/db in namespace vault'],
    ['vault', NO_EXEC, 'exec pods in namespace vault'],
    ['vault', rule('deny', { tools: ['exec_in_pod'] }), 'exec pods'],
    ['vault', rule('deny', { verbs: ['exec'], resources: ['deployments'], names: ['db'] }), 'exec pods'],
  ])('from %s is refused under %j', async (namespace, setUp, words) => {
    expect(await copy(namespace, setUp)).toEqual({ questions: [], error: expect.stringContaining(words) });
  });

  test.each([['exec'], ['update']])('to another namespace is asked about if %s would be there', async (verb) => {
    const { questions } = await copy('vault', rule('confirm', { verbs: [verb], namespaces: ['vault'] }));
    expect(questions).toMatchObject([{ rule: 'the-rule', actions: [{ verb: 'create' }, { verb: 'get', name: 'db' }] }]);
  });

  test('goes only into a Secret', async () => {
    expect((await copy('shop', {}, target('ConfigMap', 'copy'))).error).toContain('only one Secret');
  });
});

describe('beside a patch', () => {
  function fill(patch, key = 'username') {
    const { run, cluster } = guarded();
    cluster.create(target('Secret', 'db'), { data: { name: btoa('adminuser') } });
    const sources = valueSourcesOf({ [key]: { secret: 'shop/db', key: 'name' } });
    const command = { flags: [{ name: 'patch', value: JSON.stringify(patch) }] };
    return run('kubectl_patch', async (call) => {
      await fillSecret(planningFor(call), { command, targets: [TARGET] }, { sources }, false);
      return call.masker.message(`a webhook says adminuser and ${btoa('adminuser')}`);
    });
  }

  test('a value is masked in errors, however ordinary it and its key look', async () => {
    expect((await fill({})).text).toBe('a webhook says ***[secret] and ***[secret]');
  });

  test('what the API server would answer with a value is refused', async () => {
    expect((await fill({ data: { $patch: 'x' } })).text).toContain('a plain map');
    expect((await fill({}, '.dockerconfigjson')).text).toContain('must hold a JSON object');
  });
});

test("{file} cannot be the server's TLS key", async () => {
  const env = { ALLOWED_SOURCES: '*', MCP_TLS_CERT_FILE: '/tls/tls.crt', MCP_TLS_KEY_FILE: '/tls/tls.key' };
  const { run, cluster } = guarded({ env });
  Object.assign(cluster.backend.files, { info: (id) => ({ kind: 'file', size: 1, id }), read: async () => 'x' });
  const read = (file) =>
    run('kubectl_create', (call) => secretValues(planningFor(call), TARGET, valueSourcesOf({ a: { file } }), false));
  expect((await read(env.MCP_TLS_KEY_FILE)).text).toContain("this server's credentials");
  expect((await read(env.MCP_TLS_CERT_FILE)).error).toBeUndefined();
});

describe('a generated value', () => {
  const question = { rule: 'r', context: 'prod', actions: [] };
  const round = (secret, state) =>
    new Confirmations(secret, new TriedWrites()).begin('call', { canAsk: true, state, accepted: true });
  const stateOf = (confirmation, context) => {
    try {
      return confirmation.confirm({ ...question, context });
    } catch ({ state }) {
      return state;
    }
  };
  async function generate({ randomBytes }, given = { one: { generate: 32 }, two: { generate: 32 } }) {
    let values;
    await guarded().run('kubectl_create', async (call) => {
      ({ values } = await secretValues(planningFor(call.with({ randomBytes })), TARGET, valueSourcesOf(given), false));
    });
    return [...values.values()].map(String);
  }

  test('is the same in every round of a call, on any replica, and nowhere else', async () => {
    const first = await round('shared');
    const second = await round('shared', stateOf(first, 'one'));
    const third = await round('shared', stateOf(second, 'two'));
    const values = await generate(first);
    expect([await generate(second), await generate(third)]).toEqual([values, values]);
    expect(new Set([...values, ...(await generate(await round('shared')))]).size).toBe(4);
  });

  test('cannot be worked out from the state without the key', async () => {
    const first = await round('shared');
    const [body] = stateOf(first, 'one').split('~');
    const other = await round('other', `${body}~${new Confirmations('other', new TriedWrites()).sign(body)}`);
    expect(other.refusal).toBeUndefined();
    expect(await generate(other)).not.toEqual(await generate(first));
  });

  test('has its length, and uses all 62 letters and digits', async () => {
    const values = await generate(await round(), {
      a: { generate: 1024 },
      b: { generate: 1024 },
      c: { generate: '8' },
    });
    expect(values.map(({ length }) => length)).toEqual([1024, 1024, 8]);
    expect(values.join('')).toMatch(/^[A-Za-z\d]+$/);
    expect(new Set(values.join('')).size).toBe(62);
  });
});

test.each([
  [{ a: { generate: 7 } }, 'a length from 8 to 1024'],
  [{ a: { generate: 1025 } }, 'a length from 8 to 1024'],
  [{ a: { generate: 32, file: 'x' } }, 'exactly one of'],
  [{ a: { vault: 'x' } }, 'exactly one of'],
  [{ a: { key: 'a' } }, 'exactly one of'],
  [{ a: { secret: 'db', key: 'a' } }, 'NAMESPACE/NAME'],
  [{ a: { secret: '*/db', key: 'a' } }, 'not a valid namespace'],
  [{ 'a b': { generate: 32 } }, 'A key of valuesFrom'],
  [Object.fromEntries(Array.from({ length: 101 }, (_, key) => [key, { generate: 8 }])), 'at most 100'],
])('bad input %# is named', (given, words) => {
  expect(() => valueSourcesOf(given)).toThrow(words);
});

test('anything else is refused without being quoted', () => {
  fc.assert(
    fc.property(fc.jsonValue({ maxDepth: 2 }), (value) => {
      const parse = () => valueSourcesOf({ a: [value, VALUE] });
      expect(parse).toThrow(InputError);
      expect(parse).not.toThrow(VALUE);
    }),
  );
});
