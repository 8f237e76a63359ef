import { chooseKubeconfig } from '../config/kubeconfig-source.ts';
import { KubeconfigReader } from '../config/kubeconfig.ts';
import type { Settings } from '../config/settings.ts';
import type { ResourceType } from '../kubernetes.ts';
import { Sandbox } from '../output/sandbox.ts';
import type { Limits } from '../policy/limits.ts';
import { Proxies } from './api/proxy.ts';
import { Contexts } from './contexts.ts';
import { Children } from './process/children.ts';
import { Forwards } from './process/forwards.ts';
import { PrivateFolder } from './process/private-folder.ts';
import { Programs } from './process/programs.ts';
import { Watchdog } from './process/watchdog.ts';

/** Everything that outlives a call. Making one starts no process and contacts nothing. */
export class Host {
  readonly programs: Programs;
  readonly children: Children;
  readonly privateFolder: PrivateFolder;
  readonly contexts: Contexts;
  readonly proxies: Proxies;
  readonly forwards = new Forwards();
  readonly sandbox = new Sandbox();
  /** Each context's resource types, as last discovered. */
  readonly discovered = new Map<string, { types: ResourceType[]; revision: string; expires: number }>();

  constructor(
    readonly settings: Settings,
    readonly limits: Limits,
    environment: NodeJS.ProcessEnv,
  ) {
    const watchdog = new Watchdog();
    const kubeconfig = new KubeconfigReader(chooseKubeconfig(settings, environment));
    this.programs = new Programs(settings, environment);
    this.children = new Children(settings.MAX_CHILD_PROCESSES, watchdog);
    this.privateFolder = new PrivateFolder((folder) => watchdog.watchFolder(folder));
    this.contexts = new Contexts(kubeconfig, settings.K8S_CONTEXT, limits.contexts, this.privateFolder);
    this.proxies = new Proxies(this.children, this.privateFolder);
  }

  dropConnections(): void {
    this.proxies.retireAll();
    this.discovered.clear();
  }

  async close(): Promise<void> {
    await this.children.close();
    this.privateFolder.remove();
  }
}
