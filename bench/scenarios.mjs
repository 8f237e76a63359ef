import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { floorServer, SERVERS } from './peers.mjs';
import { interleaved, median, Session, timed } from './session.mjs';
import { podName, until } from './stage.mjs';

const { kubegate } = SERVERS;
const INCIDENTS = fileURLToPath(new URL('../tests/fixtures/incidents/', import.meta.url));

const forEachServer = (make) =>
  Object.fromEntries(Object.entries(SERVERS).map(([name, server]) => [name, make(server, name)]));

export async function withSession(stage, env, work) {
  const session = await Session.start({ ...kubegate, env }, stage.env);
  try {
    return await work(session);
  } finally {
    await session.close();
  }
}

async function allPages(session, namespace) {
  let pages = '';
  for (let page = {}, first = true; first || page.continue; first = false) {
    const text = await session.call('kubectl_get', { resourceType: 'pods', namespace, continue: page.continue });
    page = JSON.parse(text);
    pages += text;
  }
  return pages;
}

/** The three servers and a bare API request, side by side. */
export async function compare(stage, { few, many }) {
  const started = [];
  const start = await interleaved(
    9,
    forEachServer((server) => async () => {
      started.push(await Session.start(server, stage.env));
      void started.at(-1).close();
    }),
  );

  const sessions = {};
  const closeAll = () => Promise.all(Object.values(sessions).map((session) => session.close()));
  const race = (rounds, call, apiPath, floor) =>
    interleaved(rounds, {
      ...(floor && { floor: () => floor.call(...call(kubegate)) }),
      ...forEachServer((server, name) => () => sessions[name].call(...call(server))),
      api: () => stage.api(apiPath),
    });
  const pods = (namespace) => `/api/v1/namespaces/${namespace}/pods`;
  const getOne = (rounds, floor) =>
    race(rounds, (server) => server.get(few, podName(0)), `${pods(few)}/${podName(0)}`, floor);

  const firstReads = [];
  for (let round = 0; round < 9; round++) {
    await closeAll();
    for (const [name, server] of Object.entries(SERVERS)) sessions[name] = await Session.start(server, stage.env);
    await sleep(1000);
    firstReads.push(await getOne(1));
  }
  const firstRead = forEachServer((_, name) => ({ ms: median(firstReads.map((each) => each[name].ms)) }));
  const floor = await Session.start(floorServer(), stage.env);
  const get = await getOne(200, floor);
  const listFew = await race(100, (server) => server.list(few), pods(few), floor);
  await floor.close();
  const listMany = await race(15, (server) => server.list(many), pods(many));
  const everyPage = await interleaved(9, {
    kubegate: () => allPages(sessions.kubegate, many),
    go: () => sessions.go.call(...SERVERS.go.list(many)),
    api: () => stage.api(pods(many)),
  });
  const memory = forEachServer((_, name) => sessions[name].peakMiB());
  const toolList = forEachServer((_, name) => sessions[name].toolListBytes);
  await closeAll();
  return { start, firstRead, get, listFew, listMany, everyPage, memory, toolList };
}

/** What a namespace limit, a policy and the audit log add to one read, in milliseconds. */
export function guardCost(stage, namespace) {
  const POLICY_FILE = path.join(stage.env.HOME, 'policy.yaml');
  writeFileSync(POLICY_FILE, readFileSync(new URL('../examples/policies/production-on-call.yaml', import.meta.url)));
  const guards = { POLICY_FILE, ALLOWED_NAMESPACES: 'bench-*', AUDIT_LOG: path.join(stage.env.HOME, 'audit.jsonl') };
  const read = (session) => () => session.call(...kubegate.get(namespace, podName(0)));
  return withSession(stage, guards, (guarded) =>
    withSession(stage, { MASK_SECRETS: 'false' }, async (bare) => {
      const times = await interleaved(500, { guarded: read(guarded), bare: read(bare) });
      return times.guarded.ms - times.bare.ms;
    }),
  );
}

/** Times `work` in a fresh server, with its peak memory and the slowest ping that was sent meanwhile. */
function strain(stage, rounds, warmUp, work) {
  return withSession(stage, {}, async (session) => {
    await session.call(...warmUp);
    const pings = [];
    const pinger = setInterval(() => pings.push(timed(() => session.call('ping', {}))), 20);
    const samples = [];
    for (let round = 0; round < rounds; round++) samples.push((await timed(() => work(session))).ms);
    clearInterval(pinger);
    return {
      ms: median(samples),
      memory: session.peakMiB(),
      ping: Math.max(0, ...(await Promise.all(pings)).map(({ ms }) => ms)),
    };
  });
}

/** Each case at its usual size and at ten times that. */
export async function growth(stage, { few, many }) {
  const [most, shortLog, longLog] = [await stage.pods(10_000), await stage.log(10), await stage.log(100)];
  const search = async (session, namespace) => {
    const { matches } = JSON.parse(await session.call('kubectl_logs', { namespace, name: 'log', grep: 'needle' }));
    if (matches !== 1) throw new Error(`The search found ${matches} lines instead of 1. Does the kubelet rotate logs?`);
  };
  const atOnce = (call) => async (session, count) =>
    (await Promise.all(Array.from({ length: count }, () => session.call(...call)))).at(-1);
  const cases = [
    ['first page: 1,000 → 10,000 pods', (session, namespace) => session.call(...kubegate.list(namespace)), many, most],
    ['all pages: 1,000 → 10,000 pods', allPages, many, most],
    ['log search: 10 → 100 MB', search, shortLog, longLog],
    ['gets at once: 5 → 50', atOnce(kubegate.get(few, podName(0))), 5, 50],
    [
      'describes at once, one kubectl each: 5 → 50',
      atOnce(['kubectl_describe', { resourceType: 'pod', namespace: few, name: podName(0) }]),
      5,
      50,
    ],
  ];
  const results = [];
  for (const [name, work, ...sizes] of cases) {
    // Peak memory creeps up with the total work done, whatever its size, so both sizes do the same total.
    const measure = (size, rounds) =>
      strain(stage, rounds, kubegate.get(few, podName(0)), (session) => work(session, size));
    results.push({ name, usual: await measure(sizes[0], 30), tenfold: await measure(sizes[1], 3) });
  }
  return results;
}

/** How many of the expected entries one call of diagnose gets right, and what it costs. */
export async function diagnosis(stage, many) {
  const namespace = stage.namespace('shop');
  stage.kubectl('apply', '-n', namespace, '-f', path.join(INCIDENTS, 'shop.yaml'));
  const expected = JSON.parse(readFileSync(path.join(INCIDENTS, 'expected.json'), 'utf8'));
  const countRight = async (session) => {
    const { findings } = (await session.request('tools/call', { name: 'diagnose', arguments: { namespace } })).result
      .structuredContent;
    return expected.filter(({ name, mustMention }) => {
      const own = findings.filter(({ object, severity }) => object.name.startsWith(name) && severity !== 'INFO');
      return mustMention ? new RegExp(mustMention).test(JSON.stringify(own)) : own.length === 0;
    }).length;
  };
  await withSession(stage, {}, (session) =>
    until('the incidents to show', async () => (await countRight(session)) === expected.length).catch(() => {}),
  );

  return withSession(stage, {}, async (session) => {
    const cold = await timed(() => session.call('diagnose', { namespace }));
    const { shop, large } = await interleaved(7, {
      shop: () => session.call('diagnose', { namespace }),
      large: () => session.call('diagnose', { namespace: many }),
    });
    return { right: await countRight(session), of: expected.length, cold, shop, large };
  });
}
