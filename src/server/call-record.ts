import { randomUUID } from 'node:crypto';
import { messageOf, Refusal } from '../errors.ts';
import type { Json, JsonObject } from '../json.ts';
import type { AuditLog } from '../observe/audit.ts';
import { log } from '../observe/log.ts';
import { type Action, changesCluster, describeAction } from '../policy/action.ts';
import { ConfirmationNeeded } from './confirmation.ts';

const ACTIONS_RECORDED = 200;

/** Collects what one call was and did, and writes its audit lines. */
export class CallRecord {
  arguments: Json = null;
  context: string | undefined;
  namespace: string | undefined;
  confirmed = false;
  private readonly id = randomUUID();
  private readonly started = performance.now();
  private readonly actions = new Set<string>();
  private rule: string | undefined;

  constructor(
    private readonly audit: AuditLog,
    private readonly who: {
      tool: string;
      client: string | undefined;
      caller: string | undefined;
      user: string | undefined;
    },
  ) {}

  /** A write is recorded before it runs, and does not run if that fails. */
  allowed(actions: Action[], rule: string | undefined): void {
    const writes = actions.some(changesCluster);
    if (writes || !this.confirmed) this.rule = rule ?? this.rule;
    for (const action of actions) {
      if (writes || this.actions.size < ACTIONS_RECORDED) {
        this.actions.add(describeAction(action) + (action.dryRun ? ' (dry run)' : ''));
      }
    }
    if (!writes) return;
    try {
      this.audit.write(this.entry({ outcome: 'started' }));
    } catch (error) {
      throw new Refusal(
        'AUDIT_LOG',
        `a write must be recorded first, and the audit log cannot be written (${messageOf(error)}). Correct AUDIT_LOG.`,
      );
    }
  }

  /** `error` is what stopped the call, if anything did. Its message stays out, since it may quote an argument. */
  finish(error: unknown, cancelled: boolean): void {
    const ending =
      error instanceof ConfirmationNeeded
        ? { decision: 'confirm', rule: error.rule, outcome: 'asked' }
        : error instanceof Refusal
          ? { decision: 'deny', rule: error.rule, outcome: 'refused' }
          : { outcome: error === undefined ? 'ok' : cancelled ? 'cancelled' : 'error' };
    try {
      this.audit.write(this.entry({ ...ending, durationMs: Math.round(performance.now() - this.started) }));
    } catch (failure) {
      log(`the audit log cannot be written: ${messageOf(failure)}`);
    }
  }

  private entry(ending: JsonObject): JsonObject {
    const { client = null, caller = null, user, tool } = this.who;
    return {
      id: this.id,
      client,
      caller,
      user,
      tool,
      arguments: this.arguments,
      context: this.context ?? null,
      namespace: this.namespace ?? null,
      actions: [...this.actions],
      decision: this.confirmed ? 'confirm' : 'allow',
      rule: this.rule ?? null,
      ...ending,
    };
  }
}
