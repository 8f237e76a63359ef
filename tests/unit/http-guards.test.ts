import fc from 'fast-check';
import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { parseTokenFile } from '../../src/config/token-file.ts';
import { ConfigError } from '../../src/errors.ts';
import { AllowedHosts } from '../../src/transport/http/allowed-hosts.ts';
import { Authenticator } from '../../src/transport/http/authenticator.ts';
import { Capacity } from '../../src/transport/http/capacity.ts';

const word = fc.stringMatching(/^[!-~]{1,30}$/);

function outcomeOf(action) {
  try {
    return action();
  } catch (error) {
    return error;
  }
}

describe('the token file', () => {
  const parse = (text) => parseTokenFile(text, 'The file');

  test('gives the same tokens however it is saved', () => {
    const entry = fc.record({ name: word, token: word, user: word, groups: fc.array(word) });
    const entries = fc.uniqueArray(entry, { comparator: (a, b) => a.name === b.name || a.token === b.token });
    fc.assert(
      fc.property(entries, (tokens) => {
        const text = dump({ version: 1, tokens });
        expect(parse(text)).toEqual(tokens);
        expect(parse(`\uFEFF${text.replaceAll('\n', '\r\n')}`)).toEqual(tokens);
      }),
    );
  });

  test('is never quoted in a complaint', () => {
    const punctuation = fc.string({ unit: fc.constantFrom(...'*!&%@`{}[]:,#"\'|>-? \n\t\\'.split('')), maxLength: 4 });
    fc.assert(
      fc.property(punctuation, punctuation, fc.constantFrom('token: ', 'token:', ''), (before, after, key) => {
        const outcome = outcomeOf(() => parse(`version: 1\ntokens:\n- name: ci\n  ${key}${before}hunter2${after}\n`));
        if (Array.isArray(outcome)) return;
        expect(outcome).toBeInstanceOf(ConfigError);
        expect(outcome.message).not.toContain('hunter2');
      }),
      { numRuns: 2000 },
    );
  });

  test('lets a name have two tokens during a rotation', () => {
    expect(parse('{version: 1, tokens: [{name: ci, token: old}, {name: ci, token: new}]}')).toHaveLength(2);
  });

  test.each([
    ['{name: ci, token: a, groups: [dev]}', 'needs a user'],
    ['{name: ci, token: a, User: dev}', 'only the keys'],
    ['{name: ci, token: a, user: ""}', 'not empty'],
    ['{name: ci, token: a, user: }', 'must be text'],
    ['{name: ci, token: a, user: "a\\nb"}', 'printable'],
    ['{name: ci, token: 0123}', 'put it in quotes'],
    ['{name: ci, token: a}, {name: ops, token: a}', 'repeats the token'],
    ['{name: ci, token: a}, {name: ci, token: b, user: dev}', 'another user'],
  ])('refuses %s', (entries, reason) => {
    expect(() => parse(`{version: 1, tokens: [${entries}]}`)).toThrow(reason);
  });
});

describe('the token check', () => {
  test('accepts the token and nothing like it', () => {
    fc.assert(
      fc.property(word, word, (token, extra) => {
        const authenticator = new Authenticator({ MCP_AUTH_TOKEN: token });
        const statusFor = (headers) => outcomeOf(() => authenticator.identify(headers)).status ?? 200;
        for (const given of [
          token,
          token + extra,
          extra + token,
          extra,
          token.toUpperCase(),
          token.slice(1) || extra,
        ]) {
          expect(statusFor({ 'x-mcp-auth': given, authorization: 'Bearer of-a-proxy' })).toBe(
            given === token ? 200 : 403,
          );
          expect(statusFor({ authorization: `Bearer ${given}` })).toBe(given === token ? 200 : 403);
        }
        expect(statusFor({ authorization: `Basic ${token}`, 'x-mcp-auth': '' })).toBe(401);
      }),
    );
  });
});

describe('allowed hosts', () => {
  const port = fc.integer({ min: 1, max: 65_535 });
  const allowing = (...entries) => new AllowedHosts({ HOST: '0.0.0.0', DNS_REBINDING_ALLOWED_HOST: entries });

  test('an entry matches any port unless it has one', () => {
    fc.assert(
      fc.property(fc.domain(), port, port, (name, listed, used) => {
        const headers = { host: `${name.toUpperCase()}:${used}`, origin: `https://${name}:${used}` };
        expect(allowing(name).foreignHeader(headers)).toBeUndefined();
        expect(allowing(`${name}:${used}`).foreignHeader(headers)).toBeUndefined();
        expect(allowing(`${name}:${listed}`).foreignHeader(headers)).toBe(listed === used ? undefined : 'Host');
      }),
    );
  });

  test('a name that only contains an allowed one is foreign', () => {
    const joint = fc.constantFrom('', '.', '-', '@', ':80@', '/', '#', '?', ',', ' ', '\n');
    fc.assert(
      fc.property(fc.domain(), fc.domain(), joint, (name, other, between) => {
        for (const given of [name + between + other, other + between + name]) {
          expect(allowing(name).foreignHeader({ host: given })).toBe('Host');
          expect(allowing(name).foreignHeader({ host: name, origin: `http://${given}` })).toBe('Origin');
        }
      }),
    );
  });

  test.each([
    ['0.0.0.0', '[::1]:3000', undefined],
    ['0.0.0.0', '0.0.0.0:3000', 'Host'],
    ['::', '[::]:3000', 'Host'],
    ['10.0.0.5', '10.0.0.5', undefined],
    ['fd00::5', '[fd00::5]:3000', undefined],
    ['localhost', undefined, 'Host'],
  ])('with HOST %s and no list, the Host %s gives %s', (HOST, host, expected) => {
    expect(new AllowedHosts({ HOST }).foreignHeader({ host })).toBe(expected);
  });
});

test('a capacity gives out exactly what is free, and half to a named caller', () => {
  const name = fc.constantFrom(undefined, 'ci', 'ops');
  const step = fc.oneof(fc.record({ name, amount: fc.integer({ min: 1, max: 5 }) }), fc.nat());
  fc.assert(
    fc.property(fc.array(step, { size: 'medium' }), (steps) => {
      const capacity = new Capacity('things', 10);
      const grants = [];
      const sum = (some) => some.reduce((total, { amount }) => total + amount, 0);
      for (const wanted of steps) {
        if (typeof wanted === 'number') {
          const grant = grants[wanted % grants.length];
          grant?.release();
          if (grant) grant.amount = 0;
          continue;
        }
        const all = [...grants, wanted];
        const fits = sum(all) <= 10 && (!wanted.name || sum(all.filter((each) => each.name === wanted.name)) <= 5);
        const release = outcomeOf(() => capacity.take(wanted, wanted.amount));
        expect(release.status).toBe(fits ? undefined : 429);
        if (fits) grants.push({ ...wanted, release });
      }
    }),
  );
});
