// request → validate → tool → guard → mask → bound → audit → reply
import { InputError, messageOf, Refusal } from '../errors.ts';
import { Call } from '../guard/call.ts';
import { arrayAt, isObject, type JsonObject, stringAt } from '../json.ts';
import { redactText } from '../masking/redact.ts';
import { type CallTrace, NO_OBSERVER } from '../observe/observer.ts';
import { recordedArguments } from '../observe/recorded-arguments.ts';
import { recordedSummary } from '../observe/recorded-summary.ts';
import { clusterFor } from '../operations/cluster.ts';
import { checkImpact } from '../operations/impact.ts';
import { joined, labelled } from '../output/fleet.ts';
import { type Rendered, render } from '../output/render.ts';
import type { Reply } from '../output/reply.ts';
import { changesNothing } from '../policy/modes.ts';
import { explainDenial, ruleOnCall, subjectOf } from '../policy/rules.ts';
import { contentArguments } from '../tools/arguments.ts';
import { kubectlWait } from '../tools/read/wait.ts';
import type { Tool } from '../tools/tool.ts';
import { normalizeArguments, validated } from '../tools/validation.ts';
import { type App, toolsFor } from './app.ts';
import { CallRecord } from './call-record.ts';
import { ConfirmationNeeded, type Confirmation } from './confirmation.ts';
import { Deadline } from './deadline.ts';
import { callersTimeout, commonArguments, expectsJson } from './expectation.ts';
import { failureReply, notesOnMissingRights } from './failure.ts';
import { askFleet, type Member, type Membership } from './fleet.ts';
import { type Incoming, refuseUnavailable, Unavailable } from './incoming.ts';
import type { Outcome, Work } from './operation.ts';
import { formatQuestion } from './question.ts';
import { type OperationStatus, stillRunning } from './still-running.ts';
import { ConfirmAndAudit } from './supervision.ts';
import { VIEW_BYTES } from './view.ts';

const INVALID_REQUEST = -32_600;
const HEARTBEAT_MILLISECONDS = 2000;

class ToolRun {
  private readonly notes = new Set<string>();
  private readonly deadline: Deadline;
  private readonly record: CallRecord | undefined;
  private readonly supervision: ConfirmAndAudit;
  private readonly trace: CallTrace;
  private readonly call: Call;
  private readonly budget: number;
  /** As the client sent them, until they have been normalized. */
  private input: JsonObject;
  /** Each of several contexts has a run, and an audit line, of its own. */
  private readonly members: ToolRun[] = [];
  private readonly started = Date.now();
  private latest: { message: string; duringWrite?: boolean } | undefined;
  /** Set once the call has answered that it is still running. */
  private operation: string | undefined;
  /** What a wait for an operation found. It has passed that call's exit already. */
  private relayed: Outcome | undefined;

  constructor(
    private readonly app: App,
    private readonly tool: Tool | undefined,
    private readonly incoming: Incoming,
    private readonly enabledAs: string,
    private readonly membership?: Membership,
  ) {
    const { caller } = incoming;
    this.input = isObject(incoming.arguments) ? incoming.arguments : {};
    const argumentKeys = Object.keys(this.input).filter((key) => tool && key in tool.schema.shape);
    this.budget = incoming.isForView && tool?.hasView ? VIEW_BYTES : app.settings.MAX_RESPONSE_BYTES;
    this.deadline = new Deadline(app.settings.CALL_TIMEOUT_SECONDS, incoming.signal);
    this.record = app.audit && new CallRecord(app.audit, () => this.auditFields());
    this.supervision = new ConfirmAndAudit(this.record);
    this.trace = app.observer.start({
      tool: tool?.name ?? 'unknown',
      argumentKeys,
      remote: caller.remote,
      person: caller.person && caller.name,
      ...incoming,
    });
    this.call = new Call(app.runtime, {
      tool: enabledAs,
      effect: tool?.effect ?? 'read',
      caller,
      context: commonArguments(this.input).context || undefined,
      namespace: commonArguments(this.input).namespace || undefined,
      share: membership?.share ?? { bytes: this.budget, labelBytes: 0 },
      isForView: incoming.isForView,
      signal: this.deadline.signal,
      timeoutSignal: () => this.deadline.timeoutSignal(),
      supervisor: this.supervision,
      trace: this.trace,
      randomBytes: (label, length) => this.supervision.randomBytes(label, length),
      tryOnce: (basis, send) => this.supervision.confirmation?.tryOnce(basis, send) ?? send(),
      impactOf: checkImpact,
      allowSeconds: (seconds) => this.deadline.allow(seconds),
      progress: (message) => {
        this.latest = { message, duringWrite: this.supervision.hasBegun };
        this.progress(message);
      },
      note: (remark) => void this.notes.add(remark),
    });
  }

  async result(): Promise<Outcome> {
    const { reply, failure } = await this.attempt();
    const rendered = await this.conclude(reply, failure);
    if (failure instanceof ConfirmationNeeded) {
      const { name, showsWholePreview } = this.incoming;
      return {
        question: formatQuestion(name, failure.question, this.call.masker, showsWholePreview),
        state: failure.state,
      };
    }
    if (failure instanceof Unavailable) return { error: rendered.texts[0] ?? '', code: INVALID_REQUEST };
    return this.relayed ?? { reply: rendered };
  }

  async reject(): Promise<void> {
    this.deadline.end({ abort: true });
    await this.conclude({ empty: true, isError: true }, new InputError('The request is malformed.'));
  }

  asWork(): Work {
    const { app, tool, supervision, call } = this;
    const writes = !changesNothing(tool?.effect ?? 'read');
    return {
      outcome: this.result(),
      writes,
      mayAnswerEarly: () =>
        !this.awaitedOperation() && callersTimeout(this.input) <= app.settings.REPLY_SECONDS && this.isWaitOffered(),
      outlive: (operation) => [this, ...this.members].forEach((run) => (run.operation = operation)),
      standing: (operation) => {
        const seconds = Math.round((Date.now() - this.started) / 1000);
        const write = supervision.hasBegun ? supervision.write : writes ? false : undefined;
        // What was said while planning no longer holds once the write has begun.
        const latest = supervision.hasBegun && !this.latest?.duringWrite ? undefined : this.latest?.message;
        const standing: OperationStatus = { operation, seconds, write, latest, undoId: supervision.undoId };
        const form = tool?.answersWithVerdict ? 'verdict' : tool && expectsJson(tool, this.input) ? 'json' : 'text';
        return stillRunning(standing, call.masker, form);
      },
      undoId: () => supervision.undoId,
      accesses: () =>
        [this, ...this.members].flatMap((run) => {
          const { context } = run.place();
          return context === undefined ? [] : run.supervision.actions.map((action) => ({ context, action }));
        }),
    };
  }

  private isWaitOffered(): boolean {
    const { app, incoming } = this;
    const { policy } = app.runtime.limits;
    const isDenied = (context: string | undefined): boolean =>
      policy !== undefined &&
      ruleOnCall(policy, subjectOf(incoming.caller, kubectlWait.name, context))?.effect === 'deny';
    const contexts = [undefined, ...[this, ...this.members].map((run) => run.place().context)];
    return toolsFor(app, incoming.caller).includes(kubectlWait) && !contexts.some(isDenied);
  }

  private awaitedOperation(): string | undefined {
    return this.tool === kubectlWait ? commonArguments(this.input).operation?.trim() : undefined;
  }

  private async awaitOperation(tool: Tool, id: string): Promise<Reply> {
    const { app, incoming, input, deadline } = this;
    if (input.resourceType ?? input.name ?? input.labelSelector ?? input.for) {
      throw new InputError('Give either an operation, or an object and what to wait for, not both.');
    }
    this.authorizeCall(tool);
    this.call.masker.keepVisible(id);
    const seconds = callersTimeout(input);
    deadline.allow(Math.max(seconds, app.settings.REPLY_SECONDS));
    this.relayed = await app.operations.wait(id, seconds, incoming, deadline.signal);
    return { empty: true };
  }

  private asMember(context: string, rowKeys: readonly string[]): Member {
    const answer = this.attempt().then(async ({ reply, failure }) => ({
      rendered: await this.conclude(labelled(reply, context, rowKeys), failure),
      form: 'data' in reply ? reply.format : ('text' as const),
      ranking: reply.ranking,
      failure,
    }));
    return { answer, stop: (reason) => this.deadline.stop(reason) };
  }

  private async attempt(): Promise<{ reply: Reply; failure: unknown }> {
    const heartbeat =
      this.incoming.progress &&
      setInterval(
        () => this.progress(`Still working, after ${Math.round((Date.now() - this.started) / 1000)} s`),
        HEARTBEAT_MILLISECONDS,
      );
    let failure: unknown;
    let reply: Reply;
    try {
      reply = await this.execute();
    } catch (error) {
      failure = error;
      reply =
        error instanceof ConfirmationNeeded
          ? { empty: true }
          : { ...failureReply(error, this.incoming.name, this.tool, this.call.masker), isError: true };
    } finally {
      clearInterval(heartbeat);
      this.deadline.end({ abort: failure !== undefined });
      this.call.scratch.remove();
    }
    if (reply.isError) {
      const message = failure === undefined && 'text' in reply ? reply.text : messageOf(failure);
      for (const note of notesOnMissingRights(message)) this.notes.add(note);
    }
    return { reply, failure };
  }

  private async execute(): Promise<Reply> {
    const { app, tool, incoming, enabledAs, supervision, call } = this;
    refuseUnavailable(app, tool, incoming, enabledAs);
    const input = (this.input = normalizeArguments(tool, incoming.arguments));
    const run = validated(tool, input);
    const operation = this.awaitedOperation();
    if (operation) return this.awaitOperation(tool, operation);
    call.masker.noteInput(input);
    supervision.confirmation =
      this.membership?.confirmation ??
      (await app.confirmations.begin({ tool: tool.name, caller: incoming.caller.name, input }, incoming.answer));
    if (tool.rowKeys && input.contexts) return this.fanOut(tool.rowKeys(input), supervision.confirmation);
    if (input.namespace === 'all' && 'allNamespaces' in tool.schema.shape) {
      this.notes.add('"all" was taken as the name of a namespace. For every namespace, pass allNamespaces: true.');
    }
    this.authorizeCall(tool);
    const reply = await app.runtime.recentFacts.during(tool.effect, () => run(clusterFor(call)));
    supervision.refuseIfDeclined();
    // The view keeps to this context and namespace, even if the current ones change.
    return incoming.isForView && reply.structured
      ? { ...reply, structured: { place: this.place(), ...reply.structured } }
      : reply;
  }

  private async fanOut(rowKeys: readonly string[], confirmation: Confirmation): Promise<Reply> {
    const { app, tool, incoming, enabledAs, budget } = this;
    const { contexts: patterns, ...input } = this.input;
    const contexts = app.runtime.contexts.matching(arrayAt(patterns).map((each) => stringAt(each)?.trim() ?? ''));
    let ended = 0;
    const isShared = !tool?.offersWholeReply;
    const answers = await askFleet(contexts, { confirmation, budget, isShared }, (membership) => {
      const { context } = membership;
      const own = { ...incoming, arguments: { ...input, context }, progress: undefined };
      const run = new ToolRun(app, tool, own, enabledAs, membership);
      run.operation = this.operation;
      run.deadline.allow(membership.seconds);
      this.members.push(run);
      const member = run.asMember(context, rowKeys);
      void member.answer.then(
        () => (this.latest = { message: `${++ended} of ${contexts.length} contexts have answered` }),
      );
      return member;
    });
    this.supervision.refuseIfDeclined();
    const whole = { input, rowKeys, budget, isForView: incoming.isForView ?? false };
    return (await tool?.joinContexts?.(answers, whole)) ?? joined(answers, whole);
  }

  /** Rules that name only tools, callers or contexts also hold for calls that touch no object. */
  private authorizeCall(tool: Tool): void {
    const { policy } = this.app.runtime.limits;
    if (!policy) return;
    const context = tool.findsContext || this.awaitedOperation() ? undefined : this.place().context;
    const ruling = ruleOnCall(policy, subjectOf(this.incoming.caller, this.enabledAs, context));
    if (ruling?.effect === 'deny') {
      throw new Refusal(ruling.rule, `${this.enabledAs} is not allowed here: ${explainDenial(ruling)}`);
    }
    // A tool that reaches a cluster passes the gate, which asks with the objects in the question.
    if (ruling?.effect === 'confirm' && !('context' in tool.schema.shape || tool.findsContext)) {
      this.supervision.confirm({ ...ruling, context: context ?? 'none', actions: [] });
    }
  }

  /** The call's context and namespace, as far as they can be told. A call may fail on exactly that. */
  private place(): { context: string | undefined; namespace: string | undefined } {
    const { call } = this;
    if (this.input.contexts) return { context: undefined, namespace: call.request.namespace?.slice(0, 63) };
    try {
      return { context: call.connection.context, namespace: call.namespace.slice(0, 63) };
    } catch {
      return { context: call.request.context?.slice(0, 253), namespace: call.request.namespace?.slice(0, 63) };
    }
  }

  private auditFields(): JsonObject {
    const { app, tool, incoming, supervision } = this;
    const masker = this.call.masker.alwaysOn();
    const plain = Object.entries(tool?.schema.shape ?? {}).flatMap(([name, schema]) =>
      contentArguments.has(schema) ? [] : name,
    );
    const { context = null, namespace = null } = this.place();
    return {
      client: incoming.client ?? null,
      caller: incoming.caller.name ?? null,
      user: incoming.caller.identity?.user,
      tool: tool?.name ?? redactText(incoming.name.slice(0, 80)),
      arguments: recordedArguments(this.input, plain, masker),
      operation: this.operation,
      context,
      namespace: this.record?.soleNamespace ?? namespace,
      summary: supervision.write?.touchesObjects
        ? recordedSummary(supervision.write, masker, app.audit?.holdsValues ?? false)
        : undefined,
    };
  }

  private progress(message: string): void {
    if (message && !this.operation && !this.deadline.signal.aborted) {
      this.incoming.progress?.(this.call.masker.text(message).slice(0, 500));
    }
  }

  /** The exit. Whatever leaves the call passes its masker here. */
  private async conclude(reply: Reply, failure: unknown): Promise<Rendered> {
    const { observer } = this.app;
    const { write } = this.supervision;
    const { showsWholePreview } = this.incoming;
    const report = write?.stage === 'planned' ? undefined : write;
    const rendered =
      this.relayed && 'reply' in this.relayed
        ? this.relayed.reply
        : render(reply, { notes: [...this.notes], report, showsWholePreview }, this.call.masker, this.budget);
    const errorCode = failure instanceof Unavailable ? INVALID_REQUEST : undefined;
    const cancelled = this.incoming.signal.aborted;
    if (this.members.length === 0) await this.record?.finish(failure, cancelled);
    if (observer !== NO_OBSERVER) {
      const resourceType = commonArguments(this.input).resourceType?.slice(0, 253);
      this.trace.end({ ...this.place(), resourceType, reply: rendered, failure, cancelled, errorCode });
    }
    return rendered;
  }
}

/** The only way to run a tool. `enabledAs` names the tool whose mode and policy apply, if not the tool itself. */
export function runPipeline(
  app: App,
  tool: Tool | undefined,
  incoming: Incoming,
  enabledAs = incoming.name,
): Promise<Outcome> {
  return new ToolRun(app, tool, incoming, enabledAs).result();
}

/** Leaves the audit line and the trace of a request that the protocol has refused. */
export function recordMalformed(app: App, tool: Tool | undefined, incoming: Incoming): Promise<void> {
  return new ToolRun(app, tool, incoming, incoming.name).reject();
}

/** The same as `runPipeline` for a host, which will not wait for long. */
export function runInTime(app: App, tool: Tool | undefined, incoming: Incoming): Promise<Outcome> {
  return app.operations.run(incoming, (signal, answer) =>
    new ToolRun(app, tool, { ...incoming, signal, answer }, incoming.name).asWork(),
  );
}
