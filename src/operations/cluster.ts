// The facade: a tool's only way out. It is a plain object of functions, so nothing else can be reached through it.
import type { Call } from '../guard/call.ts';
import type { CommandOutput } from '../guard/kubectl-output.ts';
import { refuseIfConfined } from '../guard/namespaces.ts';
import type { SandboxJob, SandboxResult } from '../guard/runtime.ts';
import { InputBudget } from '../input-budget.ts';
import type { Comparison } from '../inventory/comparison.ts';
import { historyFacade } from '../inventory/history/facade.ts';
import { kubeletUsage } from '../inventory/inspection.ts';
import { flawsOfPod, type LogOptions, type LogSink, maskPodTexts, readLog, streamLog } from '../inventory/logs.ts';
import { metricsFacade } from '../inventory/metrics.ts';
import { type ClusterReader, readerFor } from '../inventory/reader.ts';
import type { Sources } from '../inventory/sources.ts';
import type { Difference } from '../output/difference.ts';
import type { NodeLogOptions } from '../output/logs/node-answers.ts';
import type { Reply } from '../output/reply.ts';
import type { DriftRequest } from '../plan/drift/sources.ts';
import type { ToolStep } from './changes/apply.ts';
import type { ChangeOptions } from './changes/running.ts';
import { type HelmFacade, helmFacade } from './helm/facade.ts';
import type { KubectlOptions } from './kubectl/run.ts';
import { type SessionState, sessionOf } from './session.ts';
import type { UndoOptions } from './undo.ts';

export type { ValueSource } from '../plan/kubectl/secret-values.ts';
export type { Chunk, ListEntry, ListOptions } from '../model/lists.ts';
export { ALL_NAMESPACES, type Listing, type Scope } from '../inventory/objects.ts';
export type { CommandOutput, LogOptions };

export type ChangeStep = ToolStep<Cluster>;

/** Everything offered here is authorized before it runs, and masked before it leaves the server. */
export interface Cluster extends Omit<Sources, 'releases'>, HelmFacade {
  /** What each row grows by after the tool has answered, where several contexts share the reply. */
  readonly labelBytes: number;
  readonly watchSeconds: number;
  /** The longest wait that the caller's host is likely to sit through. */
  readonly patienceSeconds: number;
  readonly offersApplyChanges: boolean;
  readonly kubectl: {
    run(tokens: readonly string[], options?: KubectlOptions): Promise<CommandOutput>;
    wait(tokens: readonly string[], seconds: number): Promise<CommandOutput>;
    diff(request: DriftRequest): Promise<Difference>;
    refuseIfConfined(): void;
  };
  readonly inspection: Sources['inspection'] & {
    compare(comparison: Comparison): Promise<Difference>;
  };
  readonly session: SessionState;
  streamNodeLog(node: string, options: NodeLogOptions, onBlock: LogSink): Promise<void>;
  /** Takes back a write that the journal holds, and says so in a sentence. */
  undo(options: UndoOptions): Promise<string>;
  /** Runs several writes as one change, watches it, and gives the reply with its verdict. */
  applyChanges(steps: readonly ChangeStep[], options: ChangeOptions): Promise<Reply>;
  /** Connects from a pod to `to`, through a debug container, and says how each stage went. */
  checkConnection(pod: string, to: string): Promise<string>;
  readonly files: { fileEntries(source: string): Promise<[key: string, content: Buffer][]> };
  /** Runs a jq filter or a regular expression of the caller's, with a deadline. */
  sandboxed(job: SandboxJob): Promise<SandboxResult>;
  /** Moves the call's deadline, to make room for this much more work. */
  allowSeconds(seconds: number): void;
  /** Adds a remark that follows the reply. */
  note(remark: string): void;
}

/** The planners load on first use, which keeps the start quick. */
const kubectl = (): Promise<typeof import('./kubectl/run.ts')> => import('./kubectl/run.ts');
const access = (): Promise<typeof import('../inventory/access.ts')> => import('../inventory/access.ts');

export function clusterFor(call: Call): Cluster {
  const { settings, request, runtime, masker } = call;
  const budget = new InputBudget();
  const rest: Omit<Cluster, keyof ClusterReader | keyof HelmFacade> = {
    budget: request.share?.bytes ?? settings.MAX_RESPONSE_BYTES,
    labelBytes: request.share?.labelBytes ?? 0,
    isForView: request.isForView ?? false,
    isConfined: runtime.limits.namespaces?.includes('*') === false,
    watchSeconds: settings.WATCH_SECONDS,
    offersApplyChanges: runtime.offers('apply_changes'),
    offersConnectionCheck:
      ['check_connection', 'kubectl_generic'].every(runtime.offers) && !request.caller.person?.readOnly,
    patienceSeconds: request.caller.remote ? 25 : 45,
    logs: {
      stream: (pod, options, onBlock) => streamLog(call, pod, options, onBlock),
      read: (pod, options) => readLog(call, pod, options),
      masked: (pod, texts) => maskPodTexts(call, pod, texts),
      flaws: (pod) => flawsOfPod(call, pod),
    },
    kubectl: {
      run: async (tokens, options) => (await kubectl()).runKubectl(call, tokens, options),
      wait: async (tokens, seconds) => (await kubectl()).waitForKubectl(call, tokens, seconds),
      diff: async (source) => (await import('./diff/drift.ts')).driftOf(call, source),
      refuseIfConfined: () => refuseIfConfined(call),
    },
    inspection: {
      reviewAccess: async (review) => (await access()).reviewAccess(call, review),
      reviewOwnRules: async () => (await access()).reviewOwnRules(call),
      readRbac: async (question) => (await access()).readRbac(call, question),
      serverVersion: async () => (await import('../inventory/components.ts')).serverVersion(call),
      deprecatedRequests: async () => (await import('../inventory/components.ts')).deprecatedRequests(call),
      cgroupVersion: async (node) => (await import('../inventory/components.ts')).cgroupVersion(call, node),
      kubeletUsage: (node, withVolumes) => kubeletUsage(call, node, withVolumes),
      compare: async (comparison) => (await import('../inventory/comparison.ts')).compare(call, comparison),
    },
    history: historyFacade(call),
    metrics: metricsFacade(call),
    session: sessionOf(call),
    streamNodeLog: async (node, options, onBlock) =>
      (await import('../guard/read-node-log.ts')).readNodeLog(call, node, options, onBlock),
    undo: async (options) => (await import('./changes/undo.ts')).undo(call, options),
    applyChanges: async (steps, options) =>
      (await import('./changes/apply.ts')).applyChanges(call, steps, options, clusterFor),
    checkConnection: async (pod, to) =>
      (await import('./connection/check.ts')).checkConnection(call, pod, to, clusterFor),
    files: {
      fileEntries: async (source) =>
        (await import('../plan/kubectl/payloads.ts')).fileEntries(call.sources(budget), source),
    },
    sandboxed(job) {
      if ('filter' in job) masker.replyIsComputed();
      return runtime.backend.runInSandbox({ ...job, caller: request.caller.name }, request.signal);
    },
    allowSeconds: request.allowSeconds,
    note: request.note,
  };
  // Spreading the reader would settle its context now, and fail the calls that need none.
  return Object.assign(readerFor(call), helmFacade(call), rest);
}
