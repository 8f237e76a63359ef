import { expandHome } from '../config/kubeconfig-source.ts';
import { readPolicyFile } from '../config/policy-file.ts';
import type { Settings } from '../config/settings.ts';
import type { Caller } from '../guard/call.ts';
import { createRuntime, type Runtime } from '../guard/runtime.ts';
import { AuditLog } from '../observe/audit.ts';
import { NO_OBSERVER, type Observer } from '../observe/observer.ts';
import { limitsFrom } from '../policy/limits.ts';
import { changesNothing, enabledTools, requireKnownTools } from '../policy/modes.ts';
import type { Tool } from '../tools/tool.ts';
import { TOOLS } from './catalogue.ts';
import { Confirmations } from './confirmation.ts';
import { Operations } from './operations.ts';

/** What all connections share. */
export interface App {
  settings: Settings;
  runtime: Runtime;
  /** The tools that the mode leaves on. */
  tools: readonly Tool[];
  confirmations: Confirmations;
  operations: Operations;
  audit: AuditLog | undefined;
  observer: Observer;
}

/** A person whose token lacks the write scope gets only the read-only ones. */
export function toolsFor({ tools }: App, { person }: Caller): readonly Tool[] {
  return person?.readOnly ? tools.filter(({ effect }) => changesNothing(effect)) : tools;
}

/** Throws a ConfigError for any malformed setting, so that a mistake never turns into a missing limit. */
export function createApp(settings: Settings, environment: NodeJS.ProcessEnv, observer: Observer = NO_OBSERVER): App {
  const policy = settings.POLICY_FILE ? readPolicyFile(expandHome(settings.POLICY_FILE)) : undefined;
  for (const [index, rule] of (policy?.rules ?? []).entries()) {
    requireKnownTools(`POLICY_FILE, at rules[${index}].tools,`, rule.tools, TOOLS);
  }
  const tools = enabledTools(settings, TOOLS).filter((tool) => tool.isOffered?.(settings) ?? true);
  const runtime = createRuntime(settings, limitsFrom(settings, policy), environment, (name) =>
    tools.some((tool) => tool.name === name),
  );
  return {
    settings,
    runtime,
    tools,
    confirmations: new Confirmations(settings.CONFIRMATION_SECRET, runtime.triedWrites, (nonce, expires) =>
      runtime.claimConfirmation(nonce, expires),
    ),
    operations: new Operations(runtime),
    audit: settings.AUDIT_LOG ? new AuditLog(expandHome(settings.AUDIT_LOG), settings.AUDIT_LOG_VALUES) : undefined,
    observer,
  };
}
