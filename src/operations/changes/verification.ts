// Watches what a change has touched until it has proved itself or done harm.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Finding, titleOf } from '../../analysis/diagnose/finding.ts';
import { EVENTS } from '../../analysis/diagnose/rule.ts';
import { withLogEvidence } from '../../analysis/diagnose/signals/log-evidence.ts';
import { BeforeAndAfter, idOf, type Intent } from '../../analysis/verify/comparison.ts';
import { Judge, type Judgement, ROLLOUT_SECONDS } from '../../analysis/verify/judge.ts';
import { NewErrors } from '../../analysis/verify/new-errors.ts';
import { isRolledOut } from '../../analysis/verify/rollout.ts';
import { asWorkloads, isRunner, withUsers } from '../../analysis/verify/scope.ts';
import { readState, type Reading, type Diagnosed, diagnosed } from '../../analysis/verify/state.ts';
import { groupBy } from '../../collections.ts';
import { touchedBy, type Watch } from '../../execute/watches.ts';
import type { Call } from '../../guard/call.ts';
import { maskedChange, type StoredChange } from '../../guard/stored.ts';
import { Inventory } from '../../inventory/inventory.ts';
import type { Sources } from '../../inventory/sources.ts';
import { WatchedObjects } from '../../inventory/watched-objects.ts';
import type { MaskedChange } from '../../model/change.ts';
import { isWorkload, type Kind } from '../../model/kinds.ts';
import { type KubeObject, uidOf } from '../../model/object.ts';
import { type Reference, referenceOf, referenceOfTarget } from '../../model/references.ts';
import { isCustomGroup } from '../../model/resource-type.ts';
import { someOf } from '../../model/wording.ts';
import { wantedReplicas } from '../../model/workloads.ts';
import { targetId } from '../../policy/action.ts';
import { Departures } from './departures.ts';
import { SettingsEdits } from './settings-edits.ts';
import { untriedParts } from './untried.ts';

/** Beyond this many, one watch across all namespaces is cheaper. */
const MAX_NAMESPACES = 8;
const LOOK_MILLISECONDS = 400;
const IDLE_MILLISECONDS = 2000;
/** Only for an account that may list but not watch. */
const REREAD_SECONDS = 5;
const MAX_FINDINGS = 5;
const ALWAYS_WATCHED: Kind[] = ['Pod', 'ReplicaSet', 'EndpointSlice', 'PersistentVolumeClaim'];

export interface Observed {
  /** With their evidence, read while their pods were still there. */
  harms: Finding[];
  /** Who took the change back, or a part of it. */
  reversals: string[];
  /** What someone else has made of the same fields or objects. */
  overwritten: string[];
  /** Nothing of the change is left. */
  isAllGone: boolean;
  emptied: string[];
  doubts: string[];
  checked: string;
  notChecked: string[];
  resolved: Finding[];
  /** Alarms that are not the change's fault, or that it asked for. */
  standing: Finding[];
}

function namespacesOf(changes: readonly MaskedChange[]): (string | undefined)[] {
  const named = changes.flatMap(({ type, name, namespace }) => (type.kind === 'Namespace' ? name : namespace) ?? []);
  const distinct = [...new Set(named)];
  return distinct.length > 0 && distinct.length <= MAX_NAMESPACES ? distinct : [undefined];
}

function intentOf(changes: readonly MaskedChange[]): Intent {
  const isRemoved = ({ operation, after }: MaskedChange): boolean =>
    operation === 'delete' ||
    (after !== undefined && isWorkload(after) && after.kind !== 'DaemonSet' && wantedReplicas(after) === 0);
  const last = [...new Map(changes.map((change) => [targetId(change), change])).values()];
  return { changed: touchedBy(changes), removed: last.filter(isRemoved).map(referenceOfTarget) };
}

export class Verification {
  readonly settings: SettingsEdits;
  private readonly errors = new NewErrors();
  private readonly before: Diagnosed;
  private objects: WatchedObjects | undefined;
  private latest: { mark: string; comparison: BeforeAndAfter } | undefined;
  private readAt = Date.now();
  private began = Date.now();
  private earlyPods = new Set<string>();

  private constructor(
    /** Each use gets a new one, since a call remembers the Secrets that it has read. */
    private readonly forReads: () => { call: Call; cluster: Sources },
    public changes: MaskedChange[],
    steps: readonly MaskedChange[][],
    private reading: Reading,
  ) {
    this.before = diagnosed(reading.contents, reading.checks);
    this.settings = new SettingsEdits(this.before.snapshot, steps, forReads().call.connection.context);
  }

  /** Takes the diagnosis that later ones are compared with. `steps` holds the previewed changes of each. */
  static async prepare(
    call: Call,
    clusterFor: (call: Call) => Sources,
    steps: readonly MaskedChange[][],
  ): Promise<Verification> {
    const forReads = (): { call: Call; cluster: Sources } => {
      // The watch goes on when the client leaves.
      const own = call.forSilentReads().with({ signal: call.request.timeoutSignal() });
      return { call: own, cluster: clusterFor(own) };
    };
    const changes = steps.flat().filter(({ name }) => name);
    return new Verification(forReads, changes, steps, await readState(forReads().cluster, namespacesOf(changes), []));
  }

  /** The changed objects and the workloads that depend on them. No other change may cross these. */
  get held(): Reference[] {
    return [...touchedBy(this.changes), ...this.runnersBefore.map(referenceOf)];
  }

  private get runnersBefore(): KubeObject[] {
    const { snapshot } = this.before;
    const scope = withUsers([snapshot], asWorkloads(snapshot, touchedBy(this.changes)));
    return [...scope.values()].flatMap((each) => snapshot.find(each) ?? []).filter(isRunner);
  }

  /** Comes before the first step. */
  async open(): Promise<void> {
    const { call, cluster } = this.forReads();
    this.objects = new WatchedObjects(call);
    const runners = this.runnersBefore;
    await Promise.all([
      this.watchAll(runners),
      this.errors.learn(new Inventory(cluster, 'rules'), this.before.snapshot, runners),
    ]);
    this.began = Date.now();
  }

  close(): void {
    this.objects?.close();
  }

  beginStep(step: number): void {
    const { snapshot } = this.now();
    this.settings.beginStep(step, snapshot);
    this.earlyPods = new Set(snapshot.all('Pod').map(uidOf));
  }

  /** `stored` is what the steps did. It ends early, with a doubt, if the watch is interrupted. */
  async watch(stored: readonly StoredChange[], watchSeconds: number, watch: Watch): Promise<Observed> {
    const { call } = this.forReads();
    const done = stored.map((change) => maskedChange(call, change));
    call.request.allowSeconds(ROLLOUT_SECONDS + 2 * watchSeconds + 60);
    this.changes = [...this.changes, ...done];
    await this.watchAll([]);
    await this.reread();
    const departures = new Departures(call, stored);
    const awaitsOperator = done.some(({ type }) => isCustomGroup(type.group));
    const judge = new Judge({ watchSeconds, earlyPods: this.earlyPods, awaitsOperator });
    const started = Date.now();
    for (;;) {
      const comparison = await this.compare();
      await departures.check(comparison.now.snapshot);
      const judgement = judge.look(comparison, (Date.now() - started) / 1000);
      if (watch.interruption ?? departures.isAllGone) {
        return this.outcomeOf(comparison, { is: 'open', waitsFor: [] }, departures, done);
      }
      // What a pod lacked may have been made since it was looked up.
      const isUnsure = judgement.is === 'harmful' && Date.now() - this.readAt > 1000;
      if (isUnsure) await this.reread();
      else if (judgement.is !== 'open') return this.outcomeOf(comparison, judgement, departures, done);
      else {
        const awaited = judgement.waitsFor.map(titleOf);
        call.request.progress(
          awaited.length > 0 ? `Waiting for ${someOf(awaited, 3)}` : 'Rolled out; watching that it stays well',
        );
        await sleep(LOOK_MILLISECONDS);
      }
    }
  }

  /** Gives the last comparison, whether or not the condition came to hold. */
  async until(watch: Watch, seconds: number, holds: (comparison: BeforeAndAfter) => boolean): Promise<BeforeAndAfter> {
    this.forReads().call.request.allowSeconds(seconds);
    for (const deadline = Date.now() + seconds * 1000; ; await sleep(LOOK_MILLISECONDS)) {
      const comparison = await this.compare();
      if (holds(comparison) || Date.now() > deadline || watch.interruption) return comparison;
    }
  }

  now(): Diagnosed {
    const { contents, checks } = this.reading;
    return diagnosed(this.objects?.updated(contents) ?? contents, checks);
  }

  private async compare(): Promise<BeforeAndAfter> {
    this.forReads().call.request.signal.throwIfAborted();
    const unwatched = [...(this.objects?.gaps.keys() ?? [])];
    const isBlind = this.reading.contents.objects.some(({ kind }) => kind !== 'Event' && unwatched.includes(kind));
    if (isBlind && Date.now() - this.readAt > REREAD_SECONDS * 1000) await this.reread();
    // Some rules go by the clock, so they run again every few seconds even if nothing has happened.
    const mark = [this.objects?.heard, this.readAt, Math.floor(Date.now() / IDLE_MILLISECONDS)].join();
    if (this.latest?.mark !== mark) {
      this.latest = { mark, comparison: new BeforeAndAfter(this.before, this.now(), intentOf(this.changes)) };
    }
    return this.latest.comparison;
  }

  async reread(): Promise<void> {
    const named = this.changes.filter(({ operation }) => operation !== 'delete').map(referenceOfTarget);
    this.reading = await readState(this.forReads().cluster, namespacesOf(this.changes), named);
    this.readAt = Date.now();
  }

  /** A kind that an earlier step has yet to define is watched only after the steps. */
  private async watchAll(runners: readonly KubeObject[]): Promise<void> {
    const { objects, changes } = this;
    const { types } = this.forReads().cluster;
    const isWholeKind = ({ type }: MaskedChange): boolean =>
      ['Deployment', 'StatefulSet', 'DaemonSet', 'Job', ...ALWAYS_WATCHED].includes(type.kind);
    const kinds = new Set([
      ...ALWAYS_WATCHED,
      ...runners.map(({ kind }) => kind),
      ...changes.filter(isWholeKind).map(({ type }) => type.kind),
    ]);
    const wide = namespacesOf(changes).flatMap((namespace) => [
      ...[...kinds].map(async (kind) => objects?.open({ type: await types.one(kind), namespace })),
      types.one('Event').then((type) => objects?.open({ type, namespace }, EVENTS.fieldSelector)),
    ]);
    const isDefined = (change: MaskedChange): boolean =>
      runners.length === 0 || !isCustomGroup(change.type.group) || !!change.before;
    const groups = groupBy(
      changes.filter((each) => !isWholeKind(each) && isDefined(each)),
      (each) => targetId({ ...each, name: undefined }),
    );
    const narrow = [...groups.values()].map(async ([{ type, namespace, name = '' }, ...others]) => {
      const isAlone = others.every((other) => other.name === name) && /^[\w.-]+$/.test(name);
      await objects?.open({ type, namespace }, isAlone ? `metadata.name=${name}` : undefined);
    });
    await Promise.all([...wide, ...narrow]);
  }

  private async outcomeOf(
    comparison: BeforeAndAfter,
    judgement: Judgement,
    departures: Departures,
    done: readonly MaskedChange[],
  ): Promise<Observed> {
    const { watched, alarms, resolved, now } = comparison;
    const { snapshot } = now;
    const inventory = new Inventory(this.forReads().cluster, 'rules');
    const examination = { inventory, snapshot, focus: new Set(watched) };
    const harms =
      judgement.is === 'harmful' ? await withLogEvidence(examination, judgement.harms.slice(0, MAX_FINDINGS)) : [];
    const runners = watched.filter(isRunner);
    const isOver = judgement.is === 'well' || judgement.is === 'unfinished';
    const errors = isOver
      ? await this.errors.since(inventory, snapshot, runners, (Date.now() - this.began) / 1000)
      : [];
    const all = [...departures.byChange.values()];

    const isUnrepaired = (object: KubeObject): boolean => comparison.isOwn(object) || comparison.hasNewPods(object);
    const unrepaired = alarms.filter((each) => isUnrepaired(each.subject) && !comparison.wasAskedFor(each));
    const told = new Set(unrepaired.map(({ subject }) => idOf(subject)));
    const unfinished = watched.filter((each) => isUnrepaired(each) && !isRolledOut(each) && !told.has(idOf(each)));
    const doubts = [
      ...unrepaired.map(({ subject, cause }) => `${titleOf(subject)} was unwell before, and still is: ${cause}`),
      ...unfinished.map((each) => `${titleOf(each)} has not finished its rollout`),
      ...errors.map((line) => `A new kind of error in the log of ${line}`),
      ...this.settings.unreached(snapshot),
      ...untriedParts(snapshot, done, watched),
      ...inventory.notChecked.map((gap) => `Not checked, because ${gap}`),
    ];
    const logs = this.errors.containers > 0 ? `, and the logs of ${this.errors.containers} of their containers` : '';
    return {
      harms,
      reversals: all.flatMap(({ isReversal, sentence }) => (isReversal ? sentence : [])),
      overwritten: all.flatMap(({ isReversal, sentence }) => (isReversal ? [] : sentence)),
      isAllGone: departures.isAllGone,
      emptied: comparison.emptiedServices.map((each) => `${titleOf(each)} has no endpoints now, as the steps asked`),
      doubts: isOver ? doubts : [],
      checked:
        watched.length > 0
          ? `${someOf(watched.map(titleOf), 8)}: their findings, rollouts, restarts and endpoints${logs}. No traffic was sent`
          : 'nothing that is left depends on the change',
      notChecked: this.reading.notChecked,
      resolved,
      standing: alarms.filter((each) => !unrepaired.includes(each)).slice(0, MAX_FINDINGS),
    };
  }
}
