import type { Connection } from '../backend/backend.ts';
import { ResourceTypes } from '../backend/resource-types.ts';
import type { Settings } from '../config/settings.ts';
import { Refusal } from '../errors.ts';
import type { FactMemory } from '../execute/recent-facts.ts';
import type { Watch } from '../execute/watches.ts';
import type { InputBudget } from '../input-budget.ts';
import type { UnsafeFlagLevel } from '../kubectl/denied-flags.ts';
import { Masker } from '../masking/masker.ts';
import type { StoredChange } from '../masking/sealed.ts';
import type { Impact, WriteFacts } from '../model/change.ts';
import type { CallTrace } from '../observe/observer.ts';
import type { StepPreview } from '../plan/assessment.ts';
import type { Planning } from '../plan/planning.ts';
import { judgesObjects } from '../policy/limits.ts';
import type { ToolEffect } from '../policy/modes.ts';
import { AllowedSources, type SourceScope } from '../policy/sources.ts';
import { readClient } from './client.ts';
import { Gate, type CallListener } from './gate.ts';
import type { Runtime } from './runtime.ts';

export interface Caller {
  /** True over HTTP, where the server's disk and state are not the caller's own. */
  remote: boolean;
  /** The name of the caller's token, or `oidc:` and the name of a person. */
  name?: string | undefined;
  /** The Kubernetes user that the caller's requests impersonate. */
  identity?: { user: string; groups: string[] } | undefined;
  /** Set for someone who has signed in. `groups` also has those that are not impersonated. */
  person?: { groups: string[]; readOnly: boolean } | undefined;
}

/** A call's part of the reply. That is all of it, unless several contexts share one. */
export interface ReplyShare {
  bytes: number;
  /** What the context's label adds to each row. */
  labelBytes: number;
  /** How many share it. */
  contexts?: number;
}

/** What a write needs to be one step of several. It adds to the guard's checks, and takes none away. */
export interface StepOfChange {
  /** For its preview: what the steps before it will have done, and the input budget that all share. */
  earlier: readonly StoredChange[];
  budget?: InputBudget;
  /** Sees each plan of the step before it is authorized, and may stop it by throwing. */
  review(call: Call, preview: StepPreview): void;
  /** The id that its entry gets, and that of the whole change. */
  entry?: { id: string; partOf: string };
  /** The change's own watch, which its writes do not interrupt. */
  watch?: Watch | undefined;
}

/** Secret random bytes. A label gives the same ones for the whole call, and when the client repeats it with an answer. */
export type RandomBytes = (label: string, length: number) => Buffer;

/** What the pipeline hands to the guard for one call. */
export interface CallRequest {
  tool: string;
  effect: ToolEffect;
  caller: Caller;
  context: string | undefined;
  namespace: string | undefined;
  share?: ReplyShare | undefined;
  isForView?: boolean | undefined;
  step?: StepOfChange | undefined;
  /** Fires when the client cancels, or the time runs out. */
  signal: AbortSignal;
  /** Fires only when the time runs out. */
  timeoutSignal: () => AbortSignal;
  supervisor: CallListener;
  trace: CallTrace;
  randomBytes: RandomBytes;
  tryOnce: Planning['tryOnce'];
  /** Works out what a write will hit. It reads as the caller does, so it lies above the guard, which asks it of every write. */
  impactOf: (call: Call, facts: WriteFacts) => Promise<Impact>;
  /** Moves the deadline, to make room for a wait of this length. */
  allowSeconds: (seconds: number) => void;
  progress: (message: string) => void;
  /** Adds a remark that follows the reply. */
  note: (remark: string) => void;
}

const nothing = (): void => undefined;

/** Records nothing, and refuses whatever a person would have to confirm. */
export const SILENT_SUPERVISOR: CallListener = {
  confirm({ rule }) {
    throw new Refusal(rule, `${rule} requires a person's confirmation.`);
  },
  attempted: nothing,
  allowed: nothing,
  writeStarts: () => Promise.reject(new Refusal('unsupervised', 'nothing may be written from here.')),
  journaled: nothing,
  report: nothing,
};

/** The state of one call, shared by the parts of the guard. Tools never see it. */
export class Call {
  readonly settings: Settings;
  readonly gate: Gate;
  readonly types: ResourceTypes = new ResourceTypes(() => readClient(this));
  private connected: Connection | undefined;

  constructor(
    readonly runtime: Runtime,
    readonly request: CallRequest,
    readonly masker = new Masker(runtime.settings.MASK_SECRETS),
    readonly scratch = runtime.backend.newScratch(),
  ) {
    this.settings = runtime.settings;
    this.gate = new Gate(runtime.limits, request, masker, () => this.connection.context);
  }

  /** Settled once, so that a switch of context cannot send the rest of this call elsewhere. */
  get connection(): Connection {
    return (this.connected ??= this.runtime.contexts.connect(this.request.context));
  }

  /** For an undo, whose context follows from its entry. It must come before anything is read. */
  useContext(context: string): void {
    this.connected = this.runtime.contexts.connect(context);
  }

  get namespace(): string {
    return this.request.namespace ?? this.settings.K8S_NAMESPACE ?? this.connection.namespace ?? 'default';
  }

  /** Another server or identity would escape the limits, or the identity that the caller impersonates. */
  get unsafeFlags(): UnsafeFlagLevel {
    const { limits } = this.runtime;
    if (!this.settings.ALLOW_KUBECTL_UNSAFE_FLAGS || this.request.caller.identity) return 'none';
    return limits.contexts || judgesObjects(limits) ? 'same cluster' : 'all';
  }

  /** The files and URLs that the caller may read. */
  sources(budget: InputBudget): AllowedSources {
    const { settings, runtime, request } = this;
    const { backend, journalPaths } = runtime;
    const { source } = backend.kubeconfig;
    const scope: SourceScope = {
      settings,
      journalPaths,
      remote: request.caller.remote,
      disk: backend.files,
      kubeconfigFiles: () => [...('files' in source ? source.files : []), ...backend.kubeconfig.read().namedFiles],
      download: (url, maxBytes) => backend.download(url, { maxBytes, signal: request.signal }),
    };
    return new AllowedSources(scope, budget);
  }

  /** The policy is fixed while the server runs, so it judges an equal caller and tool as it judged the first. */
  recentFacts(topic: string): FactMemory {
    const { connection, request } = this;
    const question = [connection.context, connection.revision, request.caller, request.tool, topic];
    return this.runtime.recentFacts.open(JSON.stringify(question));
  }

  /** The same call with some of its request changed, such as its context. The limits apply to it anew. */
  with(changes: Partial<CallRequest>): Call {
    const request = { ...this.request, context: this.connection.context, ...changes };
    return new Call(this.runtime, request, this.masker, this.scratch);
  }

  /** For reads that the caller did not ask for. They obey the limits, but leave no note, question or audit entry. */
  forSilentReads(): Call {
    return this.with({ supervisor: SILENT_SUPERVISOR, note: nothing });
  }
}
