import { setTimeout as sleep } from 'node:timers/promises';
import type { Backend, Connection } from '../backend/backend.ts';
import { journalPaths, type JournalPaths, openJournal } from '../backend/journal/open.ts';
import { SecretStore } from '../backend/journal/secrets.ts';
import { realBackend } from '../backend/real-backend.ts';
import type { Settings } from '../config/settings.ts';
import { messageOf, Refusal } from '../errors.ts';
import { RecentFacts } from '../execute/recent-facts.ts';
import { TriedWrites } from '../execute/tried-writes.ts';
import { Turns } from '../execute/turns.ts';
import { Watches } from '../execute/watches.ts';
import { clusterIdentity } from '../journal/cluster.ts';
import type { Entry } from '../journal/entry.ts';
import type { Journal } from '../journal/journal.ts';
import { Contexts } from '../policy/contexts.ts';
import type { Limits } from '../policy/limits.ts';

export type { SandboxJob, SandboxResult } from '../backend/backend.ts';

/** Kubernetes kills a pod 30 s after SIGTERM, and an interrupted Helm needs some of that to record its failure. */
const SHUTDOWN_MILLISECONDS = 20_000;

/** Everything that outlives a call. */
export class Runtime {
  readonly contexts: Contexts;
  /** It stays the same when a call, or an edit of the kubeconfig, switches to another. */
  readonly startingContext: string | undefined;
  /** Absent if it is off. */
  readonly journal: Journal | undefined;
  readonly journalPaths: JournalPaths;
  readonly turns = new Turns();
  readonly watches = new Watches();
  readonly recentFacts = new RecentFacts();
  readonly triedWrites = new TriedWrites();
  /** The ids of the journal's entries whose writes are under way. */
  readonly writing = new Set<string>();
  private readonly mustFinish = new Set<Promise<unknown>>();

  constructor(
    readonly settings: Settings,
    readonly limits: Limits,
    readonly backend: Backend,
    /** Whether the mode leaves a tool on. */
    readonly offers: (tool: string) => boolean = () => true,
    /** It says where the journal is. Without it there is none. */
    environment?: NodeJS.ProcessEnv,
  ) {
    this.contexts = new Contexts(backend.kubeconfig, settings.K8S_CONTEXT, limits.contexts);
    this.startingContext = this.contexts.current();
    const connect = (): Connection => this.contexts.connect(this.startingContext);
    this.journal = environment && openJournal(settings, { backend, connect }, environment);
    this.journalPaths = journalPaths(settings, environment ?? {});
  }

  /** False if another replica has accepted this confirmation. If that cannot be told, the call is refused. */
  async claimConfirmation(nonce: string, expires: number): Promise<boolean> {
    const store = this.journal?.store;
    if (!(store instanceof SecretStore)) return true;
    return store.claim(nonce, expires).catch((error: unknown) => {
      throw new Refusal(
        'confirmation',
        `the confirmation could not be recorded in ${store.place}: ${messageOf(error)}`,
      );
    });
  }

  identityOf({ context, cluster }: Connection): Promise<Entry['cluster']> {
    return clusterIdentity(context, cluster, (file) => this.backend.files.read(file));
  }

  /** Makes a shutdown wait for this work. */
  async finishBeforeClose<T>(work: Promise<T>): Promise<T> {
    this.mustFinish.add(work);
    return work.finally(() => this.mustFinish.delete(work));
  }

  async close(): Promise<void> {
    await Promise.race([Promise.allSettled(this.mustFinish), sleep(SHUTDOWN_MILLISECONDS, undefined, { ref: false })]);
    await this.backend.close();
  }
}

/** It starts no process and contacts nothing, but throws a ConfigError if the kubeconfig is malformed. */
export function createRuntime(
  settings: Settings,
  limits: Limits,
  environment: NodeJS.ProcessEnv,
  offers: Runtime['offers'],
): Runtime {
  const backend = realBackend(settings, environment);
  backend.kubeconfig.read();
  return new Runtime(settings, limits, backend, offers, environment);
}
