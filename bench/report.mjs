import { cpus, totalmem } from 'node:os';
import { applyReport } from './apply.mjs';
import { badReleaseReport } from './bad-release.mjs';
import { kb, list, mib, ms, number, table, times } from './format.mjs';
import { helmReport } from './helm.mjs';
import { inputReport } from './input.mjs';
import { largeChartReport } from './large-chart.mjs';
import { logsReport, observationsReport } from './logs.mjs';
import { maskingReport } from './masking.mjs';
import { reviewReport } from './review.mjs';
import { fleetReport, siteReport } from './site.mjs';
import { viewReport } from './view.mjs';
import { changesReport } from './what-changed.mjs';

export const LABELS = {
  kubegate: 'kubegate',
  original: 'mcp-server-kubernetes 4.1.7',
  go: 'kubernetes-mcp-server 0.0.67 (Go)',
};

function cell(result) {
  if (!result) return '';
  return result.failure ? 'fails' : [ms(result.ms), result.bytes && kb(result.bytes)].filter(Boolean).join(', ');
}

function timeRow(name, results, against) {
  const ratio = results.kubegate.ms / results[against].ms;
  const cells = ['kubegate', 'original', 'go', 'api'].map((server) => cell(results[server]));
  return [name, ...cells, `${ratio.toFixed(2)}× ${against === 'go' ? 'Go' : 'the original'}`];
}

function sizeRow(name, results, spell) {
  const ratio = `${(results.kubegate / results.go).toFixed(2)}× Go`;
  return [name, ...Object.keys(LABELS).map((server) => spell(results[server])), '', ratio];
}

const floorOf = ({ floor, go }) => (floor.failure ? 'unknown' : times(floor.ms / go.ms));

/** Each section's results as Markdown. */
export const REPORTS = {
  comparison: (results) =>
    `### Beside the other servers\n\n${table(
      ['', ...Object.values(LABELS), 'bare API request', 'ratio'],
      timeRow('start to tool list', results.start, 'original'),
      timeRow('first read, a second after the start', results.firstRead, 'go'),
      timeRow('get one pod', results.get, 'go'),
      timeRow('list 20 pods', results.listFew, 'go'),
      timeRow('list 1,000 pods, first answer', results.listMany, 'go'),
      timeRow('list 1,000 pods, all pages', results.everyPage, 'go'),
      sizeRow('peak memory, with children that stay', results.memory, mib),
      sizeRow('tool list', results.toolList, kb),
    )}

The [floor](../bench/floor-server.mjs) is ${floorOf(results.get)} Go for the get, and ${floorOf(results.listFew)} for the list of 20.`,

  masking: maskingReport,
  release: badReleaseReport,

  guards: (cost) =>
    `Masking, a namespace limit, a policy and the audit log together add ${cost.toFixed(2)} ms to one get.`,

  summary: ({ kubegate, kubectl }) =>
    `A patch with its change summary and its journal entry takes ${ms(kubegate.ms)}, and its kubectl command alone ${ms(kubectl.ms)}: ${(kubegate.ms / kubectl.ms).toFixed(2)}×.`,

  journal: ({ off, empty, full, pod, secrets }) => {
    const row = (name, result) => [name, ms(result.ms), ms(result.ms - off.ms)];
    return `### The journal\n\n${table(
      ['a patch of a Deployment', 'time', 'added'],
      ['journal off', ms(off.ms), ''],
      row('in a folder', empty),
      row('in a folder of 10,000 entries', full),
      row('in Secrets, with a service account as in a pod', pod),
      row('in Secrets, from outside a pod, through kubectl', secrets),
    )}`;
  },

  helm: helmReport,
  apply: applyReport,
  chart: largeChartReport,
  input: inputReport,
  site: siteReport,
  fleet: fleetReport,
  changes: changesReport,
  logs: logsReport,
  observations: observationsReport,
  view: viewReport,

  workloads: ({ count, cold, warm, bytes }) =>
    `### diagnose on ${count} running workloads\n\n${list(
      ['its time', `${ms(warm.ms)}; ${ms(cold.ms)} as a server's first call`],
      ['text and data together', kb(bytes)],
    )}`,

  diagnosis: ({ right, of, cold, shop, large }) =>
    `### diagnose\n\n${list(
      ['incidents right in one call', `${right} of ${of}`],
      ['its text', kb(shop.bytes)],
      ['its time', `${ms(shop.ms)}; ${ms(cold.ms)} as a server's first call`],
      ['a namespace of 1,000 pods', ms(large.ms)],
    )}`,

  review: reviewReport,

  signIn: ({ fixed, signed }) =>
    `A ping takes ${fixed.ms.toFixed(2)} ms with a static token, and ${signed.ms.toFixed(2)} ms with a signed one that the server has seen before.`,

  http: ({ kubegate, go }) => {
    const row = (name, { perSecond, errors, crossed, memoryMiB }) => [
      name,
      number(perSecond),
      errors,
      crossed,
      [memoryMiB[0], memoryMiB[Math.floor(memoryMiB.length / 2)], memoryMiB.at(-1)].map(mib).join(' → '),
    ];
    const ratio = kubegate.perSecond / go.perSecond;
    return `### 50 clients, 10,000 reads over HTTP\n\n${table(
      ['', 'reads a second', 'errors', 'crossed replies', 'memory: first, middle and last round'],
      row(LABELS.kubegate, kubegate),
      row(LABELS.go, go),
    )}\n\nThat is ${ratio.toFixed(2)}× the Go server's rate.`;
  },

  growth: (cases) =>
    `### At ten times the size\n\n${table(
      ['', 'time', 'growth', 'peak memory', 'slowest ping at ten times'],
      ...cases.map(({ name, usual, tenfold }) => [
        name,
        `${ms(usual.ms)} → ${ms(tenfold.ms)}`,
        `${(tenfold.ms / usual.ms).toFixed(1)}×`,
        `${mib(usual.memory)} → ${mib(tenfold.memory)}`,
        tenfold.ping ? ms(tenfold.ping) : 'too short to ping',
      ]),
    )}`,
};

export function machineReport(kubernetesVersion) {
  const machine = `${cpus().length} cores (${cpus()[0].model.trim()}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}, Kubernetes ${kubernetesVersion}`;
  return `Measured on ${machine}, with the cluster on the same machine.`;
}
