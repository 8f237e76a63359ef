// The guard's `write` and `undo` over the fake cluster, with plans that a test makes itself.
import { policySchema } from '../../src/config/policy-file.ts';
import { readSettings } from '../../src/config/settings.ts';
import { Call } from '../../src/guard/call.ts';
import { Runtime } from '../../src/guard/runtime.ts';
import { write } from '../../src/guard/write.ts';
import { Cipher } from '../../src/journal/cipher.ts';
import { Journal } from '../../src/journal/journal.ts';
import { NO_TRACE } from '../../src/observe/observer.ts';
import { undo } from '../../src/operations/changes/undo.ts';
import { checkImpact } from '../../src/operations/impact.ts';
import { formatSummary } from '../../src/output/summary.ts';
import { sealPlan } from '../../src/plan/plan.ts';
import { limitsFrom } from '../../src/policy/limits.ts';
import { fakeCluster } from './fake-cluster.ts';
import { fixedKey, memoryStore } from './memory-store.ts';

function planOf(change, request, fields) {
  const { type, name, namespace, operation: verb } = change;
  const actions = [{ verb, type, name, namespace, dryRun: fields?.dryRun }];
  return { dryRun: false, fingerprint: '', actions, changes: [change], requests: [request], ...fields };
}

/** Each gives a planner, which reads the cluster anew each time. */
export const editing = (target, change, fields) => (cluster) => {
  const [before, after] = [cluster.get(target), cluster.get(target)];
  change(after);
  return planOf({ ...target, operation: 'update', before, after }, { method: 'patch', target, before, after }, fields);
};
export const deleting = (target, fields) => (cluster) => {
  const before = cluster.get(target);
  const request = { method: 'delete', target, before, options: {} };
  return planOf({ ...target, operation: 'delete', before }, request, { namesDeleted: true, ...fields });
};
export const creating = (target, content) => () => {
  const object = {
    apiVersion: 'v1',
    kind: target.type.kind,
    ...content,
    metadata: { name: target.name, namespace: target.namespace },
  };
  return planOf({ ...target, operation: 'create', after: object }, { method: 'create', target, object });
};

/** A second server with the same `cluster` and `store` stands for a restart. */
export function guarded({ env, policy, offers, cluster = fakeCluster(), store = memoryStore(), supervisor: own } = {}) {
  const settings = readSettings({ KUBECONFIG_YAML: '{}', ...env });
  const limits = limitsFrom(settings, policy && policySchema.parse({ version: 1, default: 'allow', ...policy }));
  const journal = settings.JOURNAL_DAYS === 0 ? undefined : new Journal(store, 1, new Cipher(fixedKey()));
  const runtime = Object.assign(new Runtime(settings, limits, cluster.backend, offers), { journal });
  const questions = [];

  /** Gives the reply as the pipeline would word it, and its undo id. */
  async function run(tool, work) {
    let report;
    const notes = [];
    const nothing = () => undefined;
    const supervisor = {
      confirm: (question) => void questions.push(question),
      attempted: nothing,
      allowed: nothing,
      writeStarts: async () => undefined,
      journaled: nothing,
      report: (latest) => (report = latest),
      ...own,
    };
    const { signal } = new AbortController();
    const timing = { signal, timeoutSignal: () => signal, allowSeconds: nothing, progress: nothing, trace: NO_TRACE };
    const request = { tool, effect: 'remove', caller: { remote: false }, supervisor, note: (note) => notes.push(note) };
    const call = new Call(runtime, { ...request, ...timing, impactOf: checkImpact });
    let error;
    const answer = await work(call).catch((thrown) => (error = thrown).message);
    const summary = report && report.stage !== 'planned' ? formatSummary(report, call.masker, 12_000) : '';
    const text = [typeof answer === 'string' ? answer : '', ...notes, summary].join('\n').trim();
    return { text, error, id: /undo_change \{"id":"([^"]+)"\}$/.exec(summary)?.[1] };
  }

  return {
    cluster,
    store,
    journal,
    runtime,
    questions,
    run,
    write: (planner, { tool = 'kubectl_delete', ...options } = {}) =>
      run(tool, async (call) => {
        const replan = async () => sealPlan(planner(cluster));
        return write(call, await replan(), { replan, ...options });
      }),
    undo: (id, options) =>
      run('undo_change', (call) => undo(call, { id, dryRun: false, overwrite: false, ...options })),
  };
}
