import type { Question, CallListener } from '../guard/gate.ts';
import type { WriteReport } from '../output/summary.ts';
import { type Action, isWriteVerb } from '../policy/action.ts';
import type { CallRecord } from './call-record.ts';
import type { Confirmation } from './confirmation.ts';

const MAX_ACTIONS_KEPT = 200;

/** Connects the gate of one call to the person's answer and to the audit log. */
export class ConfirmAndAudit implements CallListener {
  /** Set once the arguments are valid, and before the tool runs. */
  confirmation: Confirmation | undefined;
  /** The latest report of the call's write, if it has one. */
  write: WriteReport | undefined;
  /** The write is past its checks and its question. */
  hasBegun = false;
  undoId: string | undefined;
  /** The first of what the call was allowed to do, writes before reads. */
  actions: Action[] = [];

  constructor(private readonly record: CallRecord | undefined) {}

  confirm(question: Question): void {
    if (!this.confirmation) throw new Error('A question came before the call was validated.');
    this.confirmation.confirm(question);
    if (this.record) this.record.confirmed = true;
  }

  randomBytes(label: string, length: number): Buffer {
    if (!this.confirmation) throw new Error('Random bytes were wanted before the call was validated.');
    return this.confirmation.randomBytes(label, length);
  }

  attempted(actions: readonly Action[]): void {
    this.record?.attempted(actions);
  }

  allowed(actions: readonly Action[], rule: string | undefined): void {
    const writes = actions.some(({ verb }) => isWriteVerb(verb));
    if (writes) this.actions = [...actions, ...this.actions].slice(0, MAX_ACTIONS_KEPT);
    else this.actions.push(...actions.slice(0, MAX_ACTIONS_KEPT - this.actions.length));
    this.record?.allowed(actions, rule);
  }

  async writeStarts(): Promise<void> {
    this.refuseIfDeclined();
    await this.record?.writeStarts();
    this.hasBegun = true;
  }

  journaled(id: string): void {
    this.undoId = id;
  }

  report(report: WriteReport): void {
    this.write = report;
  }

  /** A no holds even if the repeated call would need no question any more. */
  refuseIfDeclined(): void {
    if (this.confirmation?.refusal) throw this.confirmation.refusal;
  }
}
