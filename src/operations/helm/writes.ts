import type { Call } from '../../guard/call.ts';
import { planningFor } from '../../guard/planning.ts';
import { diffOfChanges } from '../../guard/stored.ts';
import { write } from '../../guard/write.ts';
import { planInstall, templateManifest } from '../../plan/helm/install.ts';
import { planRollback, planUninstall, planUpgrade } from '../../plan/helm/operations.ts';
import {
  type InstallOptions,
  type ReleaseOptions,
  type RollbackOptions,
  TIMEOUT_SECONDS,
  type UpgradeOptions,
} from '../../plan/helm/release-plan.ts';
import type { SealedPlan } from '../../plan/plan.ts';
import type { Planning } from '../../plan/planning.ts';
import { runKubectl } from '../kubectl/run.ts';

/** For fetching and rendering the chart, and for the preview. */
const PREPARATION_SECONDS = 180;
/** Helm gives its whole timeout to each wait: for a hook's old object to go, and for the hook to finish. */
const WAITS_PER_HOOK = 2;
const MAX_WRITE_SECONDS = 86_400;
/** The rest is for the summary, and for the escapes that JSON adds. */
const DIFF_SHARE_OF_BUDGET = 0.6;

/** On a dry run each gives its diff, which is empty if nothing would happen. */
export interface HelmWrites {
  install(options: InstallOptions): Promise<string>;
  upgrade(options: UpgradeOptions): Promise<string>;
  rollback(options: RollbackOptions): Promise<string>;
  uninstall(options: ReleaseOptions): Promise<string>;
  /** Renders the chart and applies it with kubectl, so that no release is recorded. Gives kubectl's report. */
  applyTemplate(options: InstallOptions): Promise<string>;
}

async function perform<Options extends ReleaseOptions>(
  call: Call,
  planner: (planning: Planning, options: Options) => Promise<SealedPlan>,
  options: Options,
): Promise<string> {
  const { request, settings } = call;
  request.allowSeconds(PREPARATION_SECONDS);
  // A step's progress is told by its change, whose write may have begun.
  if (!request.step) request.progress(`Planning the change of ${options.name}`);
  const replan = (): Promise<SealedPlan> => planner(planningFor(call), options);
  const plan = await replan();
  const waits = 1 + WAITS_PER_HOOK * plan.hooks.length;
  const seconds = Math.min(waits * (options.timeoutSeconds ?? TIMEOUT_SECONDS), MAX_WRITE_SECONDS);
  request.allowSeconds(seconds + PREPARATION_SECONDS);
  const { changes, hidden, hooks } = (
    await write(call, plan, { showsDiff: plan.dryRun, deleteData: options.deleteData, replan })
  ).report;
  if (!plan.dryRun) return '';
  if (changes.length > 0) return diffOfChanges(call, changes, settings.MAX_RESPONSE_BYTES * DIFF_SHARE_OF_BUDGET);
  if (hidden > 0) return 'Only objects that are hidden from you differ.';
  return hooks.length > 0 ? `No object differs, but hooks will run: ${hooks.join(', ')}.` : '';
}

async function applyTemplate(call: Call, options: InstallOptions): Promise<string> {
  call.request.allowSeconds(PREPARATION_SECONDS + TIMEOUT_SECONDS);
  const { manifest, fingerprint } = await templateManifest(planningFor(call), options);
  const { stdout } = await runKubectl(call, ['apply', '--filename=-'], {
    manifest,
    defaultNamespace: options.namespace,
    dryRun: options.dryRun,
    fingerprint,
  });
  return stdout;
}

export function helmWrites(call: Call): HelmWrites {
  return {
    install: (options) => perform(call, planInstall, options),
    upgrade: (options) => perform(call, planUpgrade, options),
    rollback: (options) => perform(call, planRollback, options),
    uninstall: (options) => perform(call, planUninstall, options),
    applyTemplate: (options) => applyTemplate(call, options),
  };
}
