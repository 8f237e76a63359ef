// The one way to write: authorize, preview, confirm, audit, journal, execute, observe. The exit masks the report.
import { CommandError, joinedFailure, Refusal } from '../errors.ts';
import { Execution, type Sender } from '../execute/execution.ts';
import { observe, rechecked } from '../execute/observation.ts';
import { OpenEntry } from '../execute/open-entry.ts';
import { describeTarget, type Entry, newId } from '../journal/entry.ts';
import { open, seal } from '../masking/sealed.ts';
import type { Impact } from '../model/change.ts';
import { isKind } from '../model/kinds.ts';
import { someOf } from '../model/wording.ts';
import { changesAnything, type WriteReport } from '../output/summary.ts';
import type { Assessment } from '../plan/assessment.ts';
import { actionsOfChanges, targetOf } from '../plan/changes.ts';
import type { ResolvedCommand } from '../plan/kubectl/targets.ts';
import { type Change, type Plan, remainderOf, type SealedPlan, sealPlan, type WriteRequest } from '../plan/plan.ts';
import { MAX_PLANS, Moved } from '../plan/requests.ts';
import { type Action, isWriteVerb, targetId } from '../policy/action.ts';
import { assess, consequencesOf, impactOn, isKnownBeforehand, previewOf, reported, visible } from './assessment.ts';
import type { Call } from './call.ts';
import { readClient, writeClient } from './client.ts';
import { liveObjects } from './internal-reads.ts';
import {
  type CommandOutput,
  maskFailure,
  NO_OUTPUT,
  type OutputOptions,
  runMasked,
  withWarningsNoted,
} from './kubectl-output.ts';
import { printAnswers } from './print.ts';

/** The call's own time may be used up by then. */
const OBSERVATION_MILLISECONDS = 10_000;

export interface WriteOptions extends OutputOptions {
  /** The tool's own answer holds the diff, so the summary that follows it need not repeat that. */
  showsDiff?: boolean | undefined;
  /** The caller consents to the loss of data on volumes that the write does not name. */
  deleteData?: boolean | undefined;
  /** Makes the plan anew, from the objects as they are now. */
  replan?: () => Promise<SealedPlan>;
}

interface WriteResult {
  /** One for each command, or for a dry run what its harmless form printed. */
  outputs: CommandOutput[];
  /** What kubectl would have printed of the requests that went straight to the API server in its place. Masked. */
  printAs: (command: ResolvedCommand) => Promise<CommandOutput>;
  report: WriteReport;
}

export async function newEntry(call: Call, all: readonly Action[], undone: Entry | undefined): Promise<Entry> {
  const { tool, caller, step } = call.request;
  const time = new Date();
  const actions = all
    .filter(({ verb }) => isWriteVerb(verb))
    .map((action) => ({ verb: action.verb, ...targetOf(action) }));
  return {
    id: newId(time, undone !== undefined),
    ...step?.entry,
    time: time.toISOString(),
    tool,
    caller: caller.name,
    user: caller.identity?.user,
    cluster: await call.runtime.identityOf(call.connection),
    outcome: 'unknown',
    origin: undone?.origin ?? { tool, actions },
    commands: [],
    changes: [],
    undoes: undone?.id,
  };
}

/** One write, from its first plan to its report. */
class GuardedWrite {
  private readonly outputs: CommandOutput[] = [];
  private readonly execution: Execution;
  private readonly entry: OpenEntry;
  /** Each plan that was sent, in whole or in part. */
  private readonly sent: Assessment[] = [];
  private impact: Impact = { warnings: [], irreversible: [] };

  constructor(
    private readonly call: Call,
    private approved: Assessment,
    private readonly options: WriteOptions,
  ) {
    this.execution = new Execution(this.sender());
    this.entry = new OpenEntry({
      journal: call.runtime.journal,
      writing: call.runtime.writing,
      JOURNAL_REQUIRED: call.settings.JOURNAL_REQUIRED,
      masker: call.masker,
      newEntry: (actions, undone) => newEntry(call, actions, undone),
      visible: (changes) => visible(call, changes),
      journaled: (id) => call.request.supervisor.journaled(id),
      note: call.request.note,
    });
  }

  /** Returns only if the policy, and the person where it asks for one, agree to the assessed plan. */
  async authorize(): Promise<WriteReport> {
    const { call, approved } = this;
    const { plan, shown } = approved;
    this.impact = await impactOn(call, [approved], plan.changes.filter(changesAnything).filter(isKnownBeforehand));
    const report = { ...previewOf(call, approved, this.impact), showsDiff: this.options.showsDiff };
    call.request.step?.review(call, { plan: sealPlan(plan), report, assessment: seal(approved) });
    if (!plan.dryRun) call.request.supervisor.report(report);
    const fingerprint = [plan.fingerprint, ...shown].join();
    call.gate.authorize(plan.actions, { commandLine: plan.commandLine, report, fingerprint });
    return report;
  }

  async run(): Promise<WriteResult> {
    const { call, execution, entry } = this;
    const { changes, release } = this.approved.plan;
    const keys = [
      ...changes.filter(({ name }) => name).map(targetId),
      ...(release ? [`${release.namespace}/${release.name}`] : []),
    ];
    const { server } = call.connection.cluster;
    const turn = await call.runtime.turns.take(
      keys.map((key) => `${server} ${key}`),
      call.request.signal,
    );
    try {
      let error: unknown;
      let left: Change[] = [];
      try {
        await this.sendUntilSettled(turn.waited).finally(turn.end);
        left = await execution.awaitRemoval(this.approved.plan, entry.dependentsOf(execution.done));
      } catch (thrown) {
        if (this.sent.length === 0) {
          await entry.discard();
          throw thrown;
        }
        error = thrown;
      }
      return await this.conclude(error, left);
    } finally {
      entry.close();
    }
  }

  private async sendUntilSettled(isStale: boolean): Promise<void> {
    const { call, execution, options } = this;
    for (let plans = 1; ; plans++) {
      const progress = execution.done.length;
      try {
        const replanned = (isStale || plans > 1) && (await options.replan?.());
        const plan = replanned && open(replanned.content);
        if (plan) await this.approve(execution.hasBegun ? remainderOf(plan, execution.remaining) : plan);
        await this.checkAgain();
        if (!this.entry.isBegun) await call.request.supervisor.writeStarts();
        await this.entry.record(this.approved, execution.done);
        this.sent.push(this.approved);
        const { tool, step } = call.request;
        call.runtime.watches.interrupt(call.connection.cluster.server, this.approved.plan.changes, tool, step?.watch);
        return await execution.send(this.approved.plan);
      } catch (error) {
        if (!(error instanceof Moved)) throw error;
        if (!execution.hasBegun) this.sent.length = 0;
        if (execution.done.length > progress) plans = 1;
        if (plans === MAX_PLANS || !options.replan) throw error;
      }
    }
  }

  /** No precondition binds a command or a cascade, so these are looked at once more, as late as can be. */
  private async checkAgain(): Promise<void> {
    const { plan, cascade } = this.approved;
    const current = await rechecked(plan, (targets) => liveObjects(this.call, targets));
    const mayHaveGrown = [...cascade.dependents].some(
      ([root, dependents]) =>
        isKind(root, 'Namespace', 'CustomResourceDefinition') || dependents.some(({ fate }) => fate !== 'remade'),
    );
    if (current !== plan || mayHaveGrown) await this.approve(current);
  }

  /** Takes a newer plan in place of the approved one. It needs a new yes if it shows anything that the other did not. */
  private async approve(plan: Plan): Promise<void> {
    const { call, approved: earlier, execution } = this;
    this.approved = await assess(call, plan, this.options.deleteData ?? false);
    const known = new Set(earlier.shown);
    const isSameRequest = execution.hasBegun || plan.fingerprint === earlier.plan.fingerprint;
    if (isSameRequest && this.approved.shown.every((digest) => known.has(digest))) return;
    // A question ends the call, and its repetition would do the first part twice.
    if (execution.hasBegun && call.gate.check(plan.actions).some(({ effect }) => effect === 'confirm')) {
      throw new Refusal(
        'confirmation',
        'the rest of this write differs by now from what was confirmed. Make the call again.',
      );
    }
    await this.authorize();
  }

  private sender(): Sender {
    const { call, options, outputs } = this;
    // A request that is cut off leaves its outcome unknown, and a Helm that is leaves its release locked. So a
    // cancellation ends only the client's waiting.
    const steadfast = (): Call => call.with({ signal: call.request.timeoutSignal() });
    const run = async (request: WriteRequest): Promise<CommandOutput> => {
      const { command, forwardId } = request;
      if (forwardId) {
        await writeClient(call).openForward(forwardId, call.request.caller, command);
        return NO_OUTPUT;
      }
      const holdsLock = command.program === 'helm';
      return runMasked(call, writeClient(holdsLock ? steadfast() : call), request, { ...options, holdsLock });
    };
    return {
      live: (targets) => liveObjects(call, targets),
      checkCancelled: () => call.request.signal.throwIfAborted(),
      write: (request) =>
        writeClient(steadfast(), true)
          .write(request, call.scratch)
          .catch((error: unknown) => {
            if (!(error instanceof CommandError)) throw error;
            throw new CommandError(maskFailure(call, [request.target], error.message), error);
          }),
      async run(request) {
        const output = await run(request);
        outputs.push(output);
        if (output.error) throw output.error;
      },
    };
  }

  /** `left` are the dependents that the garbage collector has not taken yet. */
  private async conclude(stopped: unknown, left: readonly Change[]): Promise<WriteResult> {
    const { call, approved, execution, outputs, sent } = this;
    const { plan } = approved;
    const { supervisor } = call.request;
    const [failure, ...more] = [...(sent[0]?.plan.failures ?? []), ...execution.failures];
    const error =
      failure && (!stopped || stopped instanceof CommandError)
        ? joinedFailure(failure, ...more, ...(stopped instanceof CommandError ? [stopped] : []))
        : stopped;

    const { done, notDone, unknown } = await observe(plan, execution, outputs, error, (targets) =>
      liveObjects(call.with({ signal: AbortSignal.timeout(OBSERVATION_MILLISECONDS) }), targets),
    );
    const assessed = new Set(sent.flatMap((each) => each.plan.changes.filter(isKnownBeforehand).map(targetId)));
    const consequences = sent.map((each) => consequencesOf(call, each, done));
    const lost = consequences.flatMap((each) => each.irreversible);
    const unforeseen = done.filter((change) => !assessed.has(targetId(change)));
    const [undo, impact] = await Promise.all([
      this.entry.finish({ done, unknown, failed: error !== undefined, lost }),
      error ? undefined : impactOn(call, [approved], unforeseen),
    ]);
    const warnings = [
      ...(plan.warnings ?? []),
      ...consequences.flatMap((each) => each.warnings),
      ...(left.length > 0 ? [`Of these, still to go: ${someOf(left.map(describeTarget))}.`] : []),
      ...this.impact.warnings,
      ...(impact?.warnings ?? []),
    ];
    const report: WriteReport = {
      ...previewOf(call, sent[0] ?? approved, this.impact),
      ...reported(call, done),
      stage: !error ? 'done' : unknown.length > 0 ? 'unknown' : 'failed',
      notDone: reported(call, notDone).changes,
      unknown: reported(call, unknown).changes,
      warnings: done.length > 0 ? [...new Set(warnings)] : [],
      undo,
    };
    // Without a preview, only the result shows that an edit also scaled or restarted something.
    if (plan.actions.some(({ verb }) => verb === 'update')) supervisor.allowed(actionsOfChanges(done), undefined);
    supervisor.report(report);
    if (error) throw error;
    return { outputs, printAs: (command) => printAnswers(call, command, execution.done), report };
  }
}

/** Runs a plan, or with `dryRun` stops after its preview. It throws if a request fails. */
export async function write(call: Call, { content }: SealedPlan, options: WriteOptions = {}): Promise<WriteResult> {
  const plan = open(content);
  const guarded = new GuardedWrite(call, await assess(call, plan, options.deleteData ?? false), options);
  const report = await guarded.authorize();
  if (!plan.dryRun) return plan.release ? call.runtime.finishBeforeClose(guarded.run()) : guarded.run();

  const output = plan.dryRunRequest && (await runMasked(call, readClient(call), plan.dryRunRequest, options));
  // Where the server could not check the write, the client may not know its kinds either.
  if (output?.error && (plan.notChecked ?? []).length === 0) throw output.error;
  if (output?.error && plan.changes.every(({ after }) => !after)) throw output.error;
  call.request.supervisor.report(report);
  const printAs: WriteResult['printAs'] = async (command) => {
    if (plan.dryRunWarnings === undefined) return NO_OUTPUT;
    const printed = await printAnswers(call, command, plan.changes);
    return withWarningsNoted(call, { ...printed, stderr: call.masker.text(plan.dryRunWarnings) });
  };
  return { outputs: output && !output.error ? [output] : [], printAs, report };
}
