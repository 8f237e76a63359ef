import type { CommandError } from '../errors.ts';
import type { InputBudget } from '../input-budget.ts';
import type { Json } from '../json.ts';
import type { Invocation } from '../kubectl/invocation.ts';
import type { Masker } from '../masking/masker.ts';
import type { ListOptions } from '../model/lists.ts';
import type { KubeObject } from '../model/object.ts';
import type { ResourceType } from '../model/resource-type.ts';
import type { FieldChange } from '../output/diff.ts';
import type { Action, Target } from '../policy/action.ts';
import type { AllowedSources } from '../policy/sources.ts';
import type { Change } from './plan.ts';
import type { ApiWrite } from './requests.ts';

/** Stands for an object that RBAC does not let the caller read. It may or may not exist. */
export const UNREADABLE = Symbol('unreadable');

export type LiveObject = KubeObject | undefined | typeof UNREADABLE;

export interface StoredListOptions extends ListOptions {
  /** What to keep of each object, if anything. */
  keep?: (object: KubeObject) => KubeObject | undefined;
  /** A shorter limit than the call's own. */
  seconds?: number | undefined;
}

/** How a command ended. `error` is set if it failed, and carries the API's status where there is one. */
export interface CommandResult {
  stdout: string;
  stderr: string;
  error: CommandError | undefined;
}

/** The private files of one call, removed when it ends. */
export interface Scratch {
  /** `origin` is what messages should call the file. */
  file(content: string | Buffer, origin?: string): string;
  /** A new folder, with these files by their relative names. */
  folder(files?: Iterable<[name: string, content: string | Buffer]>): string;
  /** The first file in a folder made by `folder`, such as the archive that `helm pull` left there. */
  downloaded(folder: string, budget: InputBudget): Promise<{ file: string; content: Buffer }>;
  /** Stands for the content of all the files so far. */
  digest(): string;
  withOrigins(message: string): string;
}

/** All that a planner can do: look things up and try commands that change nothing. It cannot write. */
export interface Planning {
  /** The call's default namespace. */
  readonly namespace: string;
  /** True over HTTP, where the server's disk is not the caller's own. */
  readonly remote: boolean;
  /** Whether a guard's decision can depend on exactly what changes, so that even a real write needs a preview. */
  readonly needsPreview: boolean;
  /** What the earlier steps of the same change will have done. `live` and `list` show that already. */
  readonly earlier: readonly Change[];
  readonly masker: Masker;
  readonly sources: AllowedSources;
  readonly scratch: Scratch;
  readonly types: {
    all(): Promise<ResourceType[]>;
    one(spelling: string): Promise<ResourceType>;
    resolve(spelling: string): Promise<ResourceType[]>;
    ofObject(object: KubeObject): Promise<ResourceType | undefined>;
  };
  /** Throws if the limits or the policy deny any of the actions. It asks nobody and records nothing. */
  check(actions: readonly Action[]): void;
  /** The same for actions that leave the name open: it throws only if no object could be allowed. */
  checkSome(actions: readonly Action[]): void;
  /** For reads whose content goes into the plan or the reply. Unlike `check`, it records them, and may ask a person. */
  authorize(reads: Action[]): void;
  /** The same for those of the items that may be read, which it gives. */
  authorizeEach<Item>(items: readonly Item[], readOf: (item: Item) => Action): Item[];
  allows(action: Action): boolean;
  /** Adds what an action's pod belongs to, if a rule needs that. `source` is the pod, workload or Service named. */
  withParents(action: Action, source: Target, labelSelector?: string): Promise<Action>;
  /** The named objects as they are stored, in the same order. Many of one type and namespace cost one list. */
  live(targets: readonly Target[]): Promise<LiveObject[]>;
  list(target: Target, options?: StoredListOptions): Promise<KubeObject[]>;
  /** The masked differences of two versions. */
  compare(older: KubeObject, newer: KubeObject): Promise<FieldChange[]>;
  /** Secret ones. A label gives the same bytes for the whole call, and when the client repeats it with an answer. */
  randomBytes(label: string, length: number): Buffer;
  /** Sends a write as a dry run. */
  tryWrite(request: ApiWrite): Promise<Json>;
  /** Runs a dry run, or a command that only reads or renders. Any other command is refused. */
  tryCommand(command: Invocation, stdin?: string): Promise<CommandResult>;
  /** Sends a dry run, unless one with the same `basis` passed within a minute, before this call asked its question. */
  tryOnce: (basis: string, send: () => Promise<CommandResult>) => Promise<CommandResult>;
}

/** The stdout of a command that changes nothing and must succeed. */
export async function outputOf(planning: Planning, command: Invocation, stdin?: string): Promise<string> {
  const { stdout, error } = await planning.tryCommand(command, stdin);
  if (error) throw error;
  return stdout;
}
