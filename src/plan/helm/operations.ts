// The planners of the Helm writes to a release that exists.
import { CallError, InputError } from '../../errors.ts';
import { withFlag } from '../../kubectl/argv.ts';
import { type SealedPlan, sealPlan } from '../plan.ts';
import type { Planning } from '../planning.ts';
import { releaseRecords } from './records.ts';
import {
  begin,
  chartCommand,
  commandFor,
  planOf,
  type ReleaseOptions,
  type RollbackOptions,
  type UpgradeOptions,
} from './release-plan.ts';
import { renderRelease } from './render.ts';
import { refuseLargeChart } from './rendered-size.ts';
import type { HelmRun } from './run.ts';
import { appliesServerSide, isHelm3, readRelease, releaseHistory } from './stored.ts';

/** Helm marks a release while it works on it, and the mark stays if Helm is killed. */
function lockedError({ name }: HelmRun, status: string, deployed: number | undefined): CallError {
  const remedy =
    status === 'uninstalling' || status === 'pending-install'
      ? 'remove it with uninstall_helm_chart, and install it again'
      : `roll it back with rollback_helm_chart${deployed ? ` to revision ${deployed}` : ''}`;
  return new CallError(
    `The release ${name} is ${status}: another operation is in progress, or was interrupted. Wait if one is running. If none is, ${remedy}.`,
  );
}

export async function planUpgrade(planning: Planning, options: UpgradeOptions): Promise<SealedPlan> {
  const run = begin(planning, 'upgrade', options);
  const latest = await readRelease(planning, run);
  const { status } = latest.info;
  const settled = status === 'deployed';
  // After a failure, Helm starts from the last revision that was deployed.
  const history = settled ? [] : await releaseHistory(planning, run);
  const deployed = history.findLast((entry) => entry.status === 'deployed')?.revision;
  if (status.startsWith('pending') || status === 'uninstalling') throw lockedError(run, status, deployed);
  const from = deployed ? await readRelease(planning, run, deployed) : latest;
  const { command, content, inputs } = await chartCommand(planning, 'upgrade', options, from.config ?? {});
  command.flags.push({ name: options.resetValues ? 'reset-values' : 'reset-then-reuse-values' });
  await refuseLargeChart(planning, { command, content }, options.resetValues ? undefined : from.config);
  // The upgrade itself validates before it writes anything, so only a dry run fetches the schemas.
  const to = await renderRelease(
    planning,
    run.dryRun ? command : withFlag(command, 'disable-openapi-validation', 'true'),
  );
  const plan = await planOf(
    { ...run, serverSide: to.apply_method === 'ssa' },
    {
      ...options,
      command,
      inputs,
      latest: latest.version,
      from: { ...from, hooks: [...from.hooks, ...latest.hooks] },
      to,
      settled,
    },
  );
  return sealPlan(plan);
}

/** To the previous revision, unless another is named. */
export async function planRollback(planning: Planning, options: RollbackOptions): Promise<SealedPlan> {
  const run = begin(planning, 'rollback', options);
  const from = await readRelease(planning, run);
  const revision = options.revision ?? from.version - 1;
  if (revision < 1) throw new InputError(`The release ${run.name} has no earlier revision.`);
  const stored = await readRelease(planning, run, revision);
  const to = options.noHooks ? { ...stored, hooks: [] } : stored;
  const serverSide = await appliesServerSide(planning, run, revision);
  const command = commandFor('rollback', options, String(revision));
  if (options.noHooks) command.flags.push({ name: 'no-hooks' });
  const settled = from.info.status === 'deployed';
  return sealPlan(
    await planOf({ ...run, serverSide }, { ...options, command, latest: from.version, from, to, settled }),
  );
}

export async function planUninstall(planning: Planning, options: ReleaseOptions): Promise<SealedPlan> {
  const run = begin(planning, 'uninstall', options);
  const [stored, helm3, records] = await Promise.all([
    readRelease(planning, run),
    isHelm3(planning),
    run.dryRun ? [] : releaseRecords(planning, run),
  ]);
  // Of a release that was uninstalled with its history kept, only that history is left to remove.
  const from = stored.info.status === 'uninstalled' ? { ...stored, manifest: '', hooks: [] } : stored;
  const command = commandFor('uninstall', options);
  const plan = await planOf(
    { ...run, serverSide: !helm3 },
    { command, latest: from.version, from, to: { ...from, manifest: '' } },
  );
  return sealPlan({
    ...plan,
    release: plan.release && { ...plan.release, records: records.map(({ object }) => object) },
  });
}
