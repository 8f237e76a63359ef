import { mapConcurrently } from '../concurrency.ts';
import { hasReason } from '../errors.ts';
import { type JsonObject, stringAt, stringifyJson } from '../json.ts';
import { referenceTo } from '../kubernetes.ts';
import { maskSensitiveValues } from '../output/secrets.ts';
import type { Action, Target, Verb } from '../policy/action.ts';
import { refuseStoredMask } from '../policy/exposure.ts';
import { judgesObjects } from '../policy/limits.ts';
import { isUrl } from '../policy/source-patterns.ts';
import { fetchIfPresent } from './api.ts';
import type { Call } from './call.ts';
import { type ChartReference, fetchChart } from './charts.ts';
import { actionsOfChanges, type Change, diffOfChanges } from './effects.ts';
import { type HelmReleases, parseRelease, type Release, releaseAction } from './helm-releases.ts';
import type { Kubectl } from './kubectl.ts';
import { type Invocation, invocation, outputOf } from './launch.ts';
import type { Manifests, Placed } from './manifests.ts';
import type { Reads } from './reads.ts';
import type { Sources } from './sources.ts';

export interface Operation {
  name: string;
  /** Helm's limit for hooks, and for readiness with `wait`. */
  timeoutSeconds: number;
  wait?: boolean | undefined;
  dryRun?: boolean | undefined;
}

export interface Deployment extends Operation, ChartReference {
  values?: JsonObject | undefined;
  valuesFile?: string | undefined;
}

interface Parts {
  sources: Sources;
  manifests: Manifests;
  reads: Reads;
  releases: HelmReleases;
  kubectl: Kubectl;
}

/** What an operation does besides its change to the release itself. */
interface Plan {
  changes: Change[];
  actions: Action[];
}

function sameObject(a: Target): (b: Target) => boolean {
  return (b) =>
    a.type.group === b.type.group && a.type.kind === b.type.kind && a.name === b.name && a.namespace === b.namespace;
}

/** Helm's writes. Where limits apply, each is rendered first and judged object by object, hooks included. */
export class Helm {
  constructor(
    private readonly call: Call,
    private readonly parts: Parts,
  ) {}

  /** Each of these returns the diff on a dry run, and otherwise nothing. */
  async install(deployment: Deployment, createNamespace: boolean): Promise<string> {
    const { command, chart } = await this.begin('create', 'install', deployment);
    const newNamespace = createNamespace ? await this.missingNamespace() : undefined;
    if (newNamespace) command.flags.push({ name: 'create-namespace' });
    return this.perform('create', command, deployment, async () => {
      const plan = await this.planBetween(undefined, await this.render(command), 'install');
      const definitions = await this.place(
        await outputOf(
          this.call,
          invocation('helm', 'template', [deployment.name, chart], this.templateFlags(command)),
        ),
      );
      // Helm creates the chart's CRDs where they are absent, and never changes one.
      const absent = await this.absent(
        definitions.filter((each) => !plan.changes.some(sameObject(each)) && !plan.actions.some(sameObject(each))),
      );
      const created = [...(newNamespace ? [newNamespace] : []), ...absent].map(({ object, ...target }) => ({
        ...target,
        before: undefined,
        after: object,
      }));
      return { ...plan, changes: [...created, ...plan.changes] };
    });
  }

  async upgrade(deployment: Deployment, resetValues: boolean): Promise<string> {
    const { command } = await this.begin('update', 'upgrade', deployment);
    command.flags.push({ name: resetValues ? 'reset-values' : 'reset-then-reuse-values' });
    // Read first in any case: the earlier values are secrets that an error could quote.
    const current = await this.parts.releases.fetch(deployment.name, this.call.namespace);
    maskSensitiveValues(current.config ?? {}, this.call.secrets);
    return this.perform('update', command, deployment, async () =>
      this.planBetween(current, await this.render(command), 'upgrade'),
    );
  }

  async rollback(operation: Operation, revision: number): Promise<string> {
    const { releases } = this.parts;
    const { name } = operation;
    const command = this.command('rollback', 'rollback', operation, [String(revision)]);
    return this.perform('rollback', command, operation, async () => {
      const { namespace } = this.call;
      const [current, earlier] = await Promise.all([
        releases.fetch(name, namespace),
        releases.fetch(name, namespace, revision),
      ]);
      return this.planBetween(current, earlier, 'rollback');
    });
  }

  async uninstall(operation: Operation): Promise<string> {
    const command = this.command('delete', 'uninstall', operation);
    return this.perform('delete', command, operation, async () => {
      const current = await this.parts.releases.fetch(operation.name, this.call.namespace);
      return this.planBetween(current, { ...current, manifest: '' }, 'delete');
    });
  }

  /** Renders the chart and applies it with kubectl, so that no release is recorded. Returns kubectl's report. */
  async applyTemplate(deployment: Deployment, createNamespace: boolean): Promise<string> {
    const { command, chart } = await this.begin('create', 'install', deployment);
    const rendered = await outputOf(
      this.call,
      invocation('helm', 'template', [deployment.name, chart], this.templateFlags(command)),
    );
    const objects = (await this.parts.manifests.parse(rendered)).filter((object) =>
      (stringAt(object, 'metadata', 'annotations', 'helm.sh/hook') ?? 'install').includes('install'),
    );
    const newNamespace = createNamespace ? await this.missingNamespace() : undefined;
    const manifest = [...(newNamespace ? [newNamespace.object] : []), ...objects].map(stringifyJson).join('\n');
    const tokens = ['apply', '--filename=-', ...(deployment.dryRun ? ['--dry-run=client'] : [])];
    return (await this.parts.kubectl.run(tokens, { manifest, defaultNamespace: this.call.namespace })).stdout;
  }

  private command(verb: Verb, name: string, operation: Operation, operands: string[] = []): Invocation {
    const { call } = this;
    call.gate.check([releaseAction(verb, operation.name, call.namespace)]);
    call.request.allowSeconds(operation.timeoutSeconds + 60);
    call.request.progress(`helm ${name} ${operation.name}`);
    const flags = { namespace: call.namespace, wait: operation.wait, timeout: `${operation.timeoutSeconds}s` };
    return invocation('helm', name, [operation.name, ...operands], flags);
  }

  private async begin(
    verb: Verb,
    name: string,
    deployment: Deployment,
  ): Promise<{ command: Invocation; chart: string }> {
    const { call } = this;
    const { sources } = this.parts;
    const { values, valuesFile } = deployment;
    const command = this.command(verb, name, deployment);
    const files: string[] = [];
    if (valuesFile !== undefined)
      files.push(isUrl(valuesFile) ? sources.url(valuesFile, 'file') : await this.valuesCopy(valuesFile));
    if (values) {
      if (call.settings.MASK_SECRETS) refuseStoredMask(values, { secret: true });
      maskSensitiveValues(values, call.secrets);
      files.push(call.scratch.file(stringifyJson(values)));
    }
    const chart = await fetchChart(call, sources, deployment);
    command.operands.push(chart);
    command.flags.push(...files.map((value) => ({ name: 'values', value })));
    return { command, chart };
  }

  private async valuesCopy(file: string): Promise<string> {
    const content = await this.parts.sources.read(file);
    if (this.call.settings.MASK_SECRETS) {
      const scalars = [...content.toString().matchAll(/^\s*(?:- )?["']?([\w.-]+)["']?: +["']?(.*?)["']?,?\s*$/gm)];
      for (const [, key = '', value = ''] of scalars) {
        refuseStoredMask(value, { secret: true });
        maskSensitiveValues({ [key]: value }, this.call.secrets);
      }
    }
    return this.call.scratch.file(content);
  }

  /** Only `helm template` shows the CRDs of a chart and its subcharts. */
  private templateFlags({ flags }: Invocation): Record<string, string | boolean> {
    const values = flags.filter(({ name }) => name === 'values').map(({ value }) => value);
    return {
      namespace: this.call.namespace,
      'include-crds': true,
      'skip-tests': true,
      'dry-run': 'server',
      ...(values.length > 0 && { values: values.join(',') }),
    };
  }

  private async perform(
    verb: Verb,
    command: Invocation,
    { name, dryRun }: Operation,
    makePlan: () => Promise<Plan>,
  ): Promise<string> {
    const { call } = this;
    const { limits } = call.host;
    const plan = dryRun || limits.namespaces || judgesObjects(limits) ? await makePlan() : { changes: [], actions: [] };
    const actions = [releaseAction(verb, name, call.namespace), ...actionsOfChanges(plan.changes), ...plan.actions];
    const diff = call.settings.MASK_SECRETS
      ? call.secrets.redact(diffOfChanges(call, plan.changes))
      : diffOfChanges(call, plan.changes);
    // Charts may render random values, so only the list of objects must stay the same between question and answer.
    call.gate.authorize(
      actions.map((action) => ({ ...action, dryRun })),
      diff,
      '',
    );
    if (dryRun) return diff;
    await outputOf(call, command);
    return '';
  }

  private async render(command: Invocation): Promise<Release> {
    const flags = [...command.flags, { name: 'dry-run', value: 'server' }, { name: 'output', value: 'json' }];
    return parseRelease(await outputOf(this.call, { ...command, flags }));
  }

  private async planBetween(from: Release | undefined, to: Release, event: string): Promise<Plan> {
    const fires = ({ events }: { events?: string[] | null | undefined }): boolean =>
      events?.some((each) => each.endsWith(`-${event}`)) ?? false;
    const hookManifest = (to.hooks ?? [])
      .filter(fires)
      .map(({ manifest }) => manifest)
      .join('\n---\n');
    const [before, after, hooks] = await Promise.all([
      this.place(from?.manifest ?? ''),
      this.place(to.manifest),
      this.place(hookManifest),
    ]);
    const kept = ({ object }: Placed): boolean =>
      stringAt(object, 'metadata', 'annotations', 'helm.sh/resource-policy') === 'keep';
    const changes: Change[] = [
      ...after.map(({ object, ...target }) => ({
        ...target,
        before: before.find(sameObject(target))?.object,
        after: object,
      })),
      ...before
        .filter((old) => !after.some(sameObject(old)) && !kept(old))
        .map(({ object, ...target }) => ({ ...target, before: object, after: undefined })),
    ];
    const creations = hooks.map(({ type, name, namespace }): Action => ({ verb: 'create', type, name, namespace }));
    this.call.gate.check(creations);
    return { changes, actions: [...creations, ...(await this.displacedBy(creations))] };
  }

  /** Helm deletes whatever holds a hook's name before it creates the hook. That matters unless it is an earlier hook. */
  private async displacedBy(hooks: Action[]): Promise<Action[]> {
    const live = await mapConcurrently(hooks, 8, (hook) => fetchIfPresent(this.call, hook));
    const displaces = (_: Action, index: number): boolean =>
      !!live[index] && !stringAt(live[index], 'metadata', 'annotations', 'helm.sh/hook');
    return hooks.filter(displaces).map((hook) => ({ ...hook, verb: 'delete' }));
  }

  private async place(manifest: string): Promise<Placed[]> {
    const { manifests } = this.parts;
    return manifests.place(await manifests.parse(manifest), { fallback: this.call.namespace, lenient: true });
  }

  private async absent(objects: Placed[]): Promise<Placed[]> {
    const candidates = objects.filter(({ object }) => !stringAt(object, 'metadata', 'annotations', 'helm.sh/hook'));
    const live = await mapConcurrently(candidates, 8, (target) => fetchIfPresent(this.call, target));
    return candidates.filter((_, index) => !live[index]);
  }

  /** An account that may not read the namespace may not create it either, so it is taken to exist. */
  private async missingNamespace(): Promise<Placed | undefined> {
    const target = { type: await this.parts.reads.type('namespaces'), name: this.call.namespace };
    const exists = await fetchIfPresent(this.call, target).catch((error: unknown) => {
      if (!hasReason(error, 'Forbidden')) throw error;
      return true;
    });
    return exists ? undefined : { ...target, object: referenceTo(target.type, target.name) };
  }
}
