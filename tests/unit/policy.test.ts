import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import fc from 'fast-check';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { readPolicyFile } from '../../src/config/policy-file.ts';
import { TriedWrites } from '../../src/execute/tried-writes.ts';
import { BUILT_IN_TYPES } from '../../src/model/built-in-types.ts';
import { matchesGlob } from '../../src/policy/glob.ts';
import { judge } from '../../src/policy/limits.ts';
import { mayAllowSome, ruleOn } from '../../src/policy/rules.ts';
import { coversPath, coversUrl } from '../../src/policy/source-patterns.ts';
import { Confirmations } from '../../src/server/confirmation.ts';

const type = (plural) => BUILT_IN_TYPES.find((each) => each.plural === plural);
const subject = { tool: 'kubectl_generic', effect: 'remove', caller: undefined, context: 'prod' };
const STRENGTH = ['allow', 'confirm', 'deny'];

test('globs match as the equivalent regular expression does', () => {
  const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 });
  fc.assert(
    fc.property(text('ab*?'), text('ab'), (pattern, value) => {
      expect(matchesGlob(pattern, value)).toBe(
        new RegExp(`^${pattern.replaceAll('?', '.').replaceAll('*', '.*')}$`).test(value),
      );
    }),
    { numRuns: 3000 },
  );
});

describe('rules', () => {
  const some = (...values) => fc.subarray(values, { minLength: 1 });
  const rule = fc.record(
    {
      name: fc.constant('r'),
      effect: fc.constantFrom(...STRENGTH),
      verbs: some('read', 'write', 'delete'),
      resources: some('po', 'Node', 'namespaces'),
      names: some('a', 'b*', '*'),
      namespaces: some('a', 'b*', '*'),
      contexts: some('prod', 'dev'),
    },
    { requiredKeys: ['name', 'effect'] },
  );
  const policy = fc.record({ default: fc.constantFrom(...STRENGTH), rules: fc.array(rule, { maxLength: 4 }) });
  const word = fc.constantFrom('a', 'b1', 'c');
  const action = fc.record({
    verb: fc.constantFrom('get', 'delete', 'scale'),
    type: fc.constantFrom(type('pods'), type('nodes'), type('namespaces')),
    name: word,
    namespace: word,
  });

  test('their order never matters', () => {
    fc.assert(
      fc.property(policy, action, (given, done) => {
        expect(ruleOn({ ...given, rules: given.rules.toReversed() }, subject, done)).toEqual(
          ruleOn(given, subject, done),
        );
      }),
    );
  });

  test('leaving the name or namespace open never loosens a ruling, nor hides an allowed object', () => {
    fc.assert(
      fc.property(
        policy,
        action,
        fc.constantFrom({ name: undefined }, { namespace: undefined }, { name: undefined, namespace: undefined }),
        (given, done, open) => {
          const [exact, broad] = [done, { ...done, ...open }].map((each) =>
            STRENGTH.indexOf(ruleOn(given, subject, each).effect),
          );
          expect(broad).toBeGreaterThanOrEqual(exact);
          expect(STRENGTH[exact] === 'deny' || mayAllowSome(given, subject, { ...done, ...open })).toBe(true);
        },
      ),
      { numRuns: 3000 },
    );
  });

  test('no policy lets a write out of ALLOWED_NAMESPACES, or a read-only tool write', () => {
    fc.assert(
      fc.property(policy, action, (given, done) => {
        fc.pre(done.verb !== 'get');
        expect(judge({ policy: given }, { ...subject, effect: 'read' }, done).effect).toBe('deny');
        fc.pre(!done.type.namespaced || done.namespace !== 'a');
        expect(judge({ policy: given, namespaces: ['a'] }, subject, done).effect).toBe('deny');
      }),
    );
  });

  test.each(['deploy', 'Deployment', 'DEPLOYMENTS', 'deployments.apps', 'deployment.v1.apps', '*.apps', '*'])(
    '%s names Deployments',
    (spelling) => {
      const rules = [{ name: 'r', effect: 'deny', resources: [spelling] }];
      expect(ruleOn({ default: 'allow', rules }, subject, { verb: 'get', type: type('deployments') }).effect).toBe(
        'deny',
      );
    },
  );

  test('a rule that names one version holds for the others, since they are the same objects', () => {
    const rules = [{ name: 'r', effect: 'deny', resources: ['hpa.v2.autoscaling'] }];
    const older = { ...type('horizontalpodautoscalers'), version: 'v1' };
    expect(ruleOn({ default: 'allow', rules }, subject, { verb: 'get', type: older }).effect).toBe('deny');
  });
});

describe('the policy file', () => {
  const folder = mkdtempSync(path.join(tmpdir(), 'kubegate-test-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const read = (content) => {
    writeFileSync(path.join(folder, 'policy.yaml'), content);
    return readPolicyFile(path.join(folder, 'policy.yaml'));
  };
  const clean = readFileSync('examples/policies/production-on-call.yaml', 'utf8');

  test('reads the same however it was saved', () => {
    for (const saved of [
      `\uFEFF${clean}`,
      clean.replaceAll('\n', '\r\n'),
      `---\n---\n${clean}---\n`,
      clean.replaceAll('deny', 'Deny').replace('[read]', '[READ]'),
    ]) {
      expect(read(saved)).toEqual(read(clean));
    }
  });

  test.each([
    [clean.replace('version: 1', 'version: 2'), 'at version'],
    [clean.replace('default: deny\n', ''), 'at default'],
    [clean.replace('resources: [secrets]', 'resource: [secrets]'), /at rules\[1\].*"resource"/],
    [clean.replace('[restart]', '[reboot]'), /at rules\[2\]\.verbs\[0\].*"restart"/],
    [clean.replace('[kube-*]', '["a, b"]'), 'put several in a list'],
    [clean.replace('[secrets]', '[pods/exec]'), 'is a verb'],
    [clean.replace('[kube-*]', '[]'), 'at rules[5].namespaces'],
    [clean.replace('[kube-*]', '[*prod]'), 'Put quotes around'],
    [clean.replace('[kube-*]', '[*]'), 'Put quotes around'],
    [`${clean}default: allow\n`, /line \d+.*duplicate/],
    [`${clean}---\n${clean}`, '2 YAML documents'],
    [Buffer.from(clean, 'utf16le'), 'UTF-16'],
    [Buffer.from(`# héllo\n${clean}`, 'latin1'), 'Windows-1252'],
  ])('says where a mistake is (%#)', (content, message) => {
    expect(() => read(content)).toThrow(message);
  });
});

describe('source patterns', () => {
  test('a folder covers what is beneath it, and not its namesakes', () => {
    expect(['/srv/app', '/srv/app/a/b', '/srv/app2', '/srv'].map((file) => coversPath('/srv/app/', file))).toEqual([
      true,
      true,
      false,
      false,
    ]);
    expect(coversPath('C:\\My Charts\\*', 'C:\\My Charts\\web\\Chart.yaml')).toBe(true);
  });

  test('no URL on another host or outside the path is covered', () => {
    const piece = fc.constantFrom(
      'charts.example.com',
      'other.test',
      '/',
      '/team/',
      '..',
      '%2e%2e',
      '%2f',
      '@',
      '.',
      '#',
      '?',
      '\\',
      'a',
    );
    fc.assert(
      fc.property(
        fc.constantFrom('', 'charts.example.com', 'charts.example.com/team/'),
        fc.array(piece, { maxLength: 6 }),
        (start, pieces) => {
          const text = `https://${start}${pieces.join('')}`;
          fc.pre(URL.canParse(text));
          const url = new URL(text);
          if (!coversUrl('https://*.example.com/team', url)) return;
          expect(url.hostname).toMatch(/\.example\.com$/);
          expect(path.posix.normalize(`${decodeURIComponent(url.pathname)}/`)).toMatch(/^\/team\//);
        },
      ),
      { numRuns: 5000 },
    );
    expect(coversUrl('https://*.example.com/team', new URL('https://Charts.example.com/team/index.yaml'))).toBe(true);
  });
});

describe('confirmation state', () => {
  const question = {
    rule: 'r',
    context: 'prod',
    actions: [{ verb: 'delete', type: type('pods'), name: 'a', namespace: 'x' }],
    fingerprint: '',
  };
  const round = async (confirmations, state, call = 'call') =>
    (await confirmations.begin(call, { canAsk: true, state, accepted: true })).confirm(question);
  const ask = (confirmations) => round(confirmations, undefined).catch(({ state }) => state);
  afterEach(() => vi.useRealTimers());

  test('works once, for its own call, on any replica with the same secret', async () => {
    const [first, second] = [
      new Confirmations('shared', new TriedWrites()),
      new Confirmations('shared', new TriedWrites()),
    ];
    const state = await ask(first);
    await expect(round(new Confirmations(undefined, new TriedWrites()), state)).rejects.toThrow('Refusing');
    await expect(round(second, state, 'another call')).rejects.toThrow('Refusing');
    await round(second, state);
    await expect(round(second, state)).rejects.toThrow('already used');
  });

  test('expires', async () => {
    const confirmations = new Confirmations(undefined, new TriedWrites());
    const state = await ask(confirmations);
    vi.useFakeTimers({ now: Date.now() + 601_000 });
    await expect(round(confirmations, state)).rejects.toThrow('expired');
  });

  test('is refused after any change', async () => {
    const confirmations = new Confirmations(undefined, new TriedWrites());
    const state = await ask(confirmations);
    await fc.assert(
      fc.asyncProperty(fc.nat(state.length - 1), fc.constantFrom('A', 'b', '~', ''), async (position, replacement) => {
        fc.pre(state[position] !== replacement);
        await expect(
          round(confirmations, state.slice(0, position) + replacement + state.slice(position + 1)),
        ).rejects.toThrow('Refusing');
      }),
    );
  });
});
