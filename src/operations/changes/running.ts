// A change from its first step to its verdict: run the steps, watch, and keep or undo.
import { CallError, messageOf, Refusal } from '../../errors.ts';
import type { Watch } from '../../execute/watches.ts';
import type { Call } from '../../guard/call.ts';
import { undoCall } from '../../journal/entry.ts';
import { counted, someOf } from '../../model/wording.ts';
import type { Reply } from '../../output/reply.ts';
import type { WriteReport } from '../../output/summary.ts';
import type { StepPreview } from '../../plan/assessment.ts';
import { hazardsOf } from '../../plan/undo/foresight.ts';
import { GroupEntry } from './group-entry.ts';
import { Recovery } from './recovery.ts';
import { Sequence, unattended } from './sequence.ts';
import { undo } from './undo.ts';
import { type ChangeVerdict, replyWith } from './verdict.ts';
import { type Observed, Verification } from './verification.ts';
import { unsafeUndo } from './way-back.ts';

export interface ChangeOptions {
  watchSeconds: number;
  onFailure: 'undo' | 'keep';
  dryRun: boolean;
}

/** A change whose steps are authorized. */
export class RunningChange {
  /** It heeds only its deadline. A cancellation, where it counts, interrupts the watch. */
  private readonly call: Call;
  private stage: WriteReport['stage'] = 'done';
  /** Someone else has put all of it back. */
  private isGone = false;

  constructor(
    call: Call,
    private readonly options: ChangeOptions,
    private readonly sequence: Sequence,
    private readonly verification: Verification,
    private readonly entry: GroupEntry,
    private readonly watch: Watch,
  ) {
    this.call = call.with({ signal: call.request.timeoutSignal() });
  }

  async run(): Promise<Reply> {
    const { call, sequence, entry } = this;
    const outcome = await this.decide();
    await entry.note({ verdict: outcome.verdict });
    const done = sequence.report(this.stage);
    const stands = this.stage !== 'undone' && done.changes.length + done.hidden + (done.unknown?.length ?? 0) > 0;
    const undoId = stands && !this.isGone && entry.isStored ? entry.id : undefined;
    const lost =
      done.irreversible.length > 0 && done.changes.length > 0
        ? `No undo brings back ${done.irreversible.join('; ')}.\n`
        : '';
    const report = { ...done, undo: `${lost}${undoId ? `To undo: ${undoCall(undoId)}` : ''}` };
    call.request.supervisor.report(report);
    return replyWith(outcome, report, undoId, call.masker);
  }

  private async decide(): Promise<ChangeVerdict> {
    const { call, options, sequence, verification, entry, watch } = this;
    const beforeStep = (index: number, preview: StepPreview): void => {
      const hazards = options.onFailure === 'undo' ? hazardsOf(preview) : [];
      if (hazards.length > 0) throw new Refusal('onFailure', `by now ${unsafeUndo(hazards)}.`);
      verification.beginStep(index);
    };
    try {
      await sequence.run(call, { entry, watch, beforeStep, heedsInterruption: true });
    } catch (error) {
      this.stage = 'failed';
      await entry.endSteps('failed');
      return this.afterFailure('a step failed', { details: [messageOf(error).trim()] });
    }
    const [ran, all] = [sequence.reports.length, sequence.steps.length];
    await entry.endSteps(ran === all ? 'done' : 'failed');
    const applied = ran === all ? `${counted(all, 'step')} applied` : `only ${ran} of ${all} steps ran`;
    const interrupted = (): ChangeVerdict => ({
      verdict: 'unverified',
      summary: `${applied}, and the watch ended early because ${watch.interruption}. No undo was started.`,
    });
    if (watch.interruption) return interrupted();

    const { changes, hidden } = sequence.report('done');
    if (changes.length + hidden === 0) {
      const summary = `${applied}, but no object changed. Either all was already so, or a field's name is misspelt.`;
      return { verdict: 'unverified', summary };
    }

    try {
      const observed = await verification.watch(changes, options.watchSeconds, watch);
      return watch.interruption ? interrupted() : await this.verdictOn(observed, applied);
    } catch (error) {
      if (!(error instanceof CallError)) throw error;
      return { verdict: 'unverified', summary: `${applied} and kept, but the watch broke off: ${error.message}` };
    }
  }

  private async verdictOn(observed: Observed, applied: string): Promise<ChangeVerdict> {
    const { harms, reversals, overwritten, isAllGone, emptied, doubts, ...seen } = observed;
    const others = [...reversals, ...overwritten];
    this.isGone = isAllGone && overwritten.length === 0;
    if (harms.length > 0 && overwritten.length === 0) {
      return this.afterFailure('the change did harm', { harms, details: reversals });
    }
    if (harms.length > 0) {
      const summary = `${applied}, and something is unwell. Someone else has since written to the same objects, so no undo was started.`;
      return { verdict: 'failed', summary, harms, details: others };
    }
    if (reversals.length > 0) {
      const rest = isAllGone ? 'Nothing of it stands' : 'Whatever is not named here still stands';
      const summary = `${applied}, but the change did not last. ${rest}. Make it where the object is managed.`;
      return { verdict: 'failed', summary, details: [...others, ...doubts] };
    }
    const details = [...overwritten, ...doubts, ...emptied];
    return details.length > emptied.length
      ? {
          verdict: 'unverified',
          summary: `${applied}, and nothing was undone. No harm was proved, but:`,
          details,
          ...seen,
        }
      : {
          verdict: 'healthy',
          summary: `${applied}, and all stayed well for ${this.options.watchSeconds} s.`,
          details,
          ...seen,
        };
  }

  private async afterFailure(
    cause: string,
    evidence: Pick<ChangeVerdict, 'harms' | 'details'>,
  ): Promise<ChangeVerdict> {
    const { options, sequence, entry, watch } = this;
    const failed = (rest: string, ...more: string[]): ChangeVerdict => ({
      verdict: 'failed',
      summary: `${cause}, and ${rest}`,
      harms: evidence.harms ?? [],
      details: [...(evidence.details ?? []), ...more],
    });
    const { changes, unknown = [] } = sequence.report('failed');
    const hasRelease = sequence.planned.slice(0, sequence.reports.length).some(({ plan }) => plan.release);
    if (changes.length + unknown.length === 0 && !hasRelease) return failed('nothing was changed.');
    if (options.onFailure === 'keep') return failed('what was done is kept, as asked.');
    if (watch.interruption) {
      return failed(`no undo was started, because ${watch.interruption}. What was done still stands.`);
    }

    let undone: WriteReport | undefined;
    const supervisor = {
      ...unattended(this.call, sequence.wasAsked),
      report: (report: WriteReport) => void (undone = report),
    };
    this.call.request.progress(`Undoing, because ${cause}`);
    try {
      const undoer = this.call.with({ tool: 'undo_change', effect: 'change', supervisor });
      await undo(undoer, { id: entry.id, dryRun: false, overwrite: false }, watch);
    } catch (error) {
      const back = undone?.stage === 'planned' ? [] : (undone?.changes ?? []);
      const names = someOf(
        back.map(({ type, name }) => `${type.kind} ${name}`),
        20,
      );
      const stands =
        back.length > 0
          ? `It took back only its changes to ${names}; the rest still stands.`
          : 'All that was done still stands.';
      return failed(`its undo was stopped. ${stands}`, messageOf(error));
    }
    if (unknown.length > 0) return failed('what is known to have taken effect was undone. One request may still land.');

    this.stage = 'undone';
    const [state, ...notes] = await new Recovery(this.call, this.verification, watch, sequence.wasAsked)
      .run()
      .catch((error: unknown) => [`Whether the old state is well could not be seen: ${messageOf(error)}`]);
    return {
      ...evidence,
      verdict: 'undone',
      summary: `${cause}, and all was taken back. ${state}`,
      details: [...(evidence.details ?? []), ...notes],
    };
  }
}
