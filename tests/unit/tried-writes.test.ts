import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { TriedWrites } from '../../src/execute/tried-writes.ts';
import { Confirmations } from '../../src/server/confirmation.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const replica = () => new Confirmations(undefined, new TriedWrites());
const CALL = { tool: 'upgrade_helm_chart', caller: 'ops', input: { name: 'shop' } };
const PASSED = { stdout: '{}', stderr: '', error: undefined };

/** Runs a call as far as its question. `answer` then runs it again, and says whether it sent its dry run anew. */
async function asked(confirmations, { result = PASSED, secondsToAsk = 0 } = {}) {
  const first = await confirmations.begin(CALL, { canAsk: true });
  await first.tryOnce('version 1', async () => result);
  vi.advanceTimersByTime(secondsToAsk * 1000);
  const { state } = await (async () => first.confirm({ rule: 'ask', context: 'test', actions: [] }))().catch((e) => e);
  return async ({ basis = 'version 1', call = CALL, isRepeat = true } = {}) => {
    const second = await confirmations.begin(call, {
      canAsk: true,
      accepted: true,
      state: isRepeat ? state : undefined,
    });
    const send = vi.fn(async () => PASSED);
    await second.tryOnce(basis, send);
    return send.mock.calls.length > 0 ? 'sent' : 'recalled';
  };
}

test('a dry run stands for the round that brings the answer, once', async () => {
  const answer = await asked(replica());
  vi.advanceTimersByTime(59_000);
  expect([await answer(), await answer()]).toEqual(['recalled', 'sent']);
});

test.each([
  ['another version of an object', { basis: 'version 2' }],
  ['another caller', { call: { ...CALL, caller: 'guest' } }],
  ['the same call made anew', { isRepeat: false }],
])('it does not stand for %s', async (_, change) => {
  expect(await (await asked(replica()))(change)).toBe('sent');
});

test('its minute counts from when it was sent', async () => {
  const answer = await asked(replica(), { secondsToAsk: 40 });
  vi.advanceTimersByTime(21_000);
  expect(await answer()).toBe('sent');
});

test.each([
  ['refusal', { ...PASSED, error: new Error('denied') }],
  ['very large answer', { ...PASSED, stdout: 'x'.repeat(4_000_001) }],
])('a %s is not kept', async (_, result) => {
  expect(await (await asked(replica(), { result }))()).toBe('sent');
});

test('only the latest eight questions keep theirs', async () => {
  const [confirmations, answers] = [replica(), []];
  while (answers.length < 9) answers.push(await asked(confirmations));
  expect([await answers[0](), await answers[1]()]).toEqual(['sent', 'recalled']);
});
