import { mapConcurrently } from '../concurrency.ts';
import { hasReason, InputError, Refusal, TimeoutError } from '../errors.ts';
import { isCoreType, type KubeObject, parseDuration } from '../kubernetes.ts';
import { KnownSecrets } from '../output/secrets.ts';
import { type Action, isWriteVerb } from '../policy/action.ts';
import { flagValue, hasFlag, isOn, spellArgv, withoutFlags } from '../policy/argv.ts';
import { refuseOpaqueFlags, refuseSecretExposure, refuseStoredMask } from '../policy/exposure.ts';
import { isDryRun, isWatch, type KubectlCommand, parseKubectl } from '../policy/kubectl-parser.ts';
import { judgesObjects } from '../policy/limits.ts';
import { fetchAll, fetchIfPresent } from './api.ts';
import type { Call } from './call.ts';
import { diffOfChanges, type Effects, invocationOf } from './effects.ts';
import { failure, leewayOf, withoutLogLines } from './launch.ts';
import type { Payloads } from './payloads.ts';
import type { PodSecrets } from './pod-secrets.ts';
import { asOneDocument, print, type Printed } from './printing.ts';
import type { Reads } from './reads.ts';
import type { Aimed, ManifestInput, Targeting } from './targets.ts';

/** Enough for a delete to outlast the usual grace period. */
const WRITE_SECONDS = 120;
const LONGEST_WAIT_SECONDS = 3600;
const REPORTS_PROGRESS = ['drain', 'rollout status', 'wait'];

export interface KubectlOptions extends ManifestInput {
  /** Ends the command after this long, and marks the result as `stopped`. */
  stopAfterSeconds?: number | undefined;
}

interface Parts {
  targeting: Targeting;
  effects: Effects;
  payloads: Payloads;
  reads: Reads;
  podSecrets: PodSecrets;
}

const NOTHING: Printed = { code: 0, stdout: '', stderr: '', dropped: 0, stopped: false };

function writes({ spec, name }: KubectlCommand): boolean {
  return (spec.verb !== undefined && isWriteVerb(spec.verb)) || name === 'expose';
}

/** A container's own exit code is an answer, not a failure of the command. */
function withContainerExit(result: Printed): Printed {
  const ending = /command terminated with exit code (\d+)\s*$/.exec(result.stderr.slice(-100));
  return ending
    ? { ...result, code: 0, containerExit: Number(ending[1]), stderr: result.stderr.slice(0, -ending[0].length) }
    : result;
}

function joined(results: Printed[], parts: Aimed[]): Printed {
  const [first = NOTHING] = results;
  if (results.length === 1) return first;
  const documents = results.flatMap(({ structured }) => (structured ? [structured.value] : []));
  const format = results.find(({ structured }) => structured)?.structured?.format;
  const section = ({ stdout }: Printed, index: number): string =>
    stdout && `# namespace ${parts[index]?.targets[0]?.namespace}\n${stdout}`;
  return {
    ...first,
    stdout: results.map(section).join(''),
    dropped: results.reduce((sum, { dropped }) => sum + dropped, 0),
    stopped: results.some(({ stopped }) => stopped),
    structured: format && { value: asOneDocument(documents), format },
  };
}

/** Every kubectl command that a tool asks for: parsed, aimed, authorized, run and masked, in that order. */
export class Kubectl {
  constructor(
    private readonly call: Call,
    private readonly parts: Parts,
  ) {}

  async run(tokens: readonly string[], options: KubectlOptions = {}): Promise<Printed> {
    const { call } = this;
    const command = this.parse(tokens);
    // kubectl would name the file's context, which a switch inside the server does not change.
    if (command.name === 'config current-context') return { ...NOTHING, stdout: `${call.connection.context}\n` };

    const stopAfterSeconds = options.stopAfterSeconds ?? (isWatch(command) ? call.settings.WATCH_SECONDS : undefined);
    const ownTimeout = Math.min(
      parseDuration(flagValue(command, 'timeout') ?? '') || (command.name === 'wait' ? 30 : 0),
      LONGEST_WAIT_SECONDS,
    );
    call.request.allowSeconds(Math.max(stopAfterSeconds ?? (writes(command) ? WRITE_SECONDS : 0), ownTimeout));

    const aimed = await this.aim(command, options);
    const parts = writes(command) ? await this.authorizeWrite(aimed) : await this.authorizeRead(aimed);
    if (parts.length === 0) return { ...NOTHING, stdout: 'No resources found\n' };
    const results = await mapConcurrently(parts, isWatch(command) ? parts.length : 4, (part) =>
      this.execute(part, stopAfterSeconds),
    );
    if (results.some(({ stopped }) => stopped) && options.stopAfterSeconds === undefined) {
      call.request.note(`The watch ended after ${stopAfterSeconds} s. This is what it saw until then.`);
    }
    return joined(results, parts);
  }

  /** Runs a command that must end within the time. kubectl's own --timeout gets a moment to say so first. */
  async wait(tokens: readonly string[], seconds: number): Promise<Printed> {
    const result = await this.run(tokens, { stopAfterSeconds: tokens[0] === 'exec' ? seconds : seconds + 1 });
    if (!result.stopped) return result;
    throw new TimeoutError(
      `The command timed out after ${seconds} s.${result.stdout && ` Its output until then:\n${result.stdout}`}`,
    );
  }

  /** For a write across all namespaces that a tool resolves into names by itself. */
  refuseIfConfined(): void {
    const { namespaces } = this.call.host.limits;
    if (!namespaces) return;
    throw new Refusal(
      'ALLOWED_NAMESPACES',
      `a write across all namespaces is not allowed: ALLOWED_NAMESPACES limits this server to: ${namespaces.join(', ')}.`,
    );
  }

  /** What applying a manifest would change, by server-side dry run. It needs only the right to read the objects. */
  async diff(tokens: readonly string[], input: ManifestInput): Promise<string> {
    const aimed = await this.aim(this.parse(['apply', ...tokens]), input);
    this.call.gate.authorize(aimed.targets.map((target) => ({ ...target, verb: 'get' })));
    return diffOfChanges(this.call, await this.parts.effects.preview(aimed));
  }

  private parse(tokens: readonly string[]): KubectlCommand {
    const { limits } = this.call.host;
    const command = parseKubectl(tokens, leewayOf(this.call));
    const limited = judgesObjects(limits) || limits.namespaces !== undefined;
    refuseOpaqueFlags(command, { masking: this.call.settings.MASK_SECRETS, limited });
    return command;
  }

  private async aim(command: KubectlCommand, input: ManifestInput): Promise<Aimed> {
    if (hasFlag(command, 'raw', 'help'))
      return { command: withoutFlags(command, 'filename', 'kustomize'), targets: [], edits: [] };
    const aimed = await this.parts.targeting.aim(command, input);
    const secret = aimed.targets.some(({ type }) => isCoreType(type, 'secrets'));
    if (this.call.settings.MASK_SECRETS) {
      if (secret) refuseSecretExposure(command);
      const stores = writes(command) && command.name !== 'delete';
      for (const { object } of stores ? (aimed.manifest ?? []) : [])
        refuseStoredMask(object, { secret: object.kind === 'Secret' });
    }
    return { ...aimed, command: await this.parts.payloads.secure(aimed.command, secret) };
  }

  private async authorizeRead(aimed: Aimed): Promise<Aimed[]> {
    const { gate, host } = this.call;
    const { effects, reads, targeting } = this.parts;
    const namespace = flagValue(aimed.command, 'namespace');
    if (aimed.command.name === 'auth can-i' && host.limits.namespaces)
      await reads.listings([await reads.type('pods')], namespace);

    const whole = await effects.evident(aimed);
    let allowed = [{ part: aimed, actions: whole }];
    if (
      !whole.every((action) => gate.allows(action)) &&
      whole.every((action) => gate.allowsSome(action) && !action.namespace)
    ) {
      const spread = targeting.spread(aimed, await reads.allowedNamespaces());
      const judged = await Promise.all(spread.map(async (part) => ({ part, actions: await effects.evident(part) })));
      const permitted = judged.filter(({ actions }) => actions.every((action) => gate.allows(action)));
      if (permitted.length < judged.length)
        this.call.request.note('Some namespaces are not shown, because the policy hides them.');
      if (permitted.length > 0) allowed = permitted;
    }
    gate.authorize(allowed.flatMap(({ actions }) => actions));
    return allowed.map(({ part }) => part);
  }

  private async authorizeWrite(broad: Aimed): Promise<Aimed[]> {
    const { gate, host } = this.call;
    const { effects, targeting } = this.parts;
    const { command } = broad;
    const open = !broad.manifest && broad.targets.some((target) => !target.name);
    if (open && !hasFlag(command, 'selector', 'field-selector') && !isOn(command, 'all')) {
      throw new InputError(`"kubectl ${command.name}" needs a name or a selector. A missing name never means "all".`);
    }
    const marked = (actions: Action[]): Action[] => actions.map((action) => ({ ...action, dryRun: isDryRun(command) }));
    const evident = marked(await effects.evident(broad));
    if (!judgesObjects(host.limits)) {
      gate.authorize(evident);
      return [broad];
    }

    if (open)
      gate.check(evident.filter((action) => !gate.allowsSome(action) || (host.limits.namespaces && !action.namespace)));
    const aimed = open ? await targeting.pin(broad) : broad;
    if (open && aimed.targets.length === 0) return [];
    const { actions, diff } = await effects.actual(aimed);
    gate.authorize(marked(actions), this.call.scrub(this.commandLine(aimed)) + (diff && `\n\n${diff}`));
    return [aimed];
  }

  /** The command as a person would read it. Private files get new names on each run, so they are left out. */
  private commandLine({ command }: Aimed): string {
    const readable = withoutFlags(
      command,
      'filename',
      'patch-file',
      'from-file',
      'from-env-file',
      'cert',
      'key',
      'token',
      'password',
    );
    return spellArgv(['kubectl', command.name], readable).join(' ');
  }

  private async execute(aimed: Aimed, stopAfterSeconds: number | undefined): Promise<Printed> {
    const { call } = this;
    const { command } = aimed;
    const known =
      command.spec.operands === 'pod' ? await this.parts.podSecrets.of(await this.podsOf(aimed)) : new KnownSecrets();
    const output = await print(call, aimed, {
      stopAfterSeconds,
      known,
      reportsProgress: REPORTS_PROGRESS.includes(command.name),
    });
    const result = command.name === 'exec' ? withContainerExit(output) : output;
    if (result.containerExit) return result;
    const answersNo = command.name === 'auth can-i' && result.stdout.startsWith('no');
    if (result.code !== 0 && !result.stopped && !answersNo)
      throw failure(call, invocationOf(aimed), result, result.stdout);
    const warnings = call.scrub(withoutLogLines(result.stderr));
    if (warnings.startsWith('No resources found') && !result.stdout)
      return { ...result, stdout: `${warnings}\n`, stderr: '' };
    if (warnings) call.request.note(command.name === 'exec' ? `--- stderr ---\n${warnings}` : warnings);
    return { ...result, stderr: '' };
  }

  /** The pods or workloads whose Secrets the output could hold. The command itself reports one that is missing. */
  private async podsOf({ command, targets }: Aimed): Promise<KubeObject[]> {
    const [target] = targets;
    if (!target || !this.call.settings.MASK_SECRETS) return [];
    try {
      if (!target.name) return await fetchAll(this.call, target, { labelSelector: flagValue(command, 'selector') });
      const owner = await fetchIfPresent(this.call, target);
      if (owner?.kind !== 'Service') return owner ? [owner] : [];
      return await fetchAll(this.call, { type: await this.parts.reads.type('pods'), namespace: target.namespace });
    } catch (error) {
      if (hasReason(error, 'Forbidden')) return [];
      throw error;
    }
  }
}
