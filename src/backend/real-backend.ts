import { existsSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { chooseKubeconfig, type KubeconfigSource } from '../config/kubeconfig-source.ts';
import { KubeconfigReader, pluginOf } from '../config/kubeconfig.ts';
import { readPluginLimit } from '../config/kuberc.ts';
import type { Settings } from '../config/settings.ts';
import { CommandError, Refusal } from '../errors.ts';
import { ApiServers } from './api/api-servers.ts';
import type { ServerRoute } from './api/sockets.ts';
import type { Backend } from './backend.ts';
import { clusterClient } from './cluster-client.ts';
import { download } from './download.ts';
import { LOCAL_FILES } from './files.ts';
import type { SharedParts } from './link.ts';
import { Children } from './process/children.ts';
import { Forwards } from './process/forwards.ts';
import { PrivateFolder, ScratchFiles } from './process/private-folder.ts';
import { Programs } from './process/programs.ts';
import { Watchdog } from './process/watchdog.ts';
import { Sandbox } from './sandbox/sandbox.ts';

const VERSION_ARGUMENTS = { kubectl: ['version', '--client'], helm: ['version', '--short'] };

/** Inline credentials reach a child through a private file. */
function kubeconfigPathsOf(source: KubeconfigSource, folder: PrivateFolder): () => string {
  let privateCopy: string | undefined;
  return () => {
    if ('files' in source) return source.files.join(path.delimiter);
    if (!privateCopy || !existsSync(privateCopy)) {
      privateCopy = folder.newPath();
      writeFileSync(privateCopy, source.text, { mode: 0o600, flag: 'wx' });
    }
    return privateCopy;
  };
}

/** As in kubectl, an entry of the allowlist counts if it leads to the same file. */
function checkPlugin(plugin: string, programs: Programs, environment: NodeJS.ProcessEnv): void {
  const limit = readPluginLimit(environment);
  const fileOf = (command: string): string => programs.find(command) ?? command;
  if (!limit || limit.allowed.map(fileOf).includes(fileOf(plugin))) return;
  throw new Refusal(
    'kuberc',
    `the credential plugin ${plugin} is not allowed by credentialPluginPolicy in ${limit.file}.`,
  );
}

/** Making one starts no process and contacts nothing. */
export function realBackend(
  settings: Settings,
  environment: NodeJS.ProcessEnv,
  source = chooseKubeconfig(settings, environment),
  dial?: ServerRoute['dial'],
): Backend {
  const kubeconfig = new KubeconfigReader(source);
  const watchdog = new Watchdog();
  const sandbox = new Sandbox();
  const privateFolder = new PrivateFolder((folder) => watchdog.watchFolder(folder));
  const programs = new Programs(settings, environment);
  const children = new Children(settings.MAX_CHILD_PROCESSES, watchdog);
  const shared: SharedParts = {
    settings,
    programs,
    children,
    apiServers: new ApiServers(kubeconfig, programs, dial),
    forwards: new Forwards(),
    privateFolder,
    discovered: new Map(),
    kubeconfigPaths: kubeconfigPathsOf(kubeconfig.source, privateFolder),
  };
  return {
    kubeconfig,
    files: LOCAL_FILES,
    client(scope) {
      const plugin = pluginOf(kubeconfig.read(), scope.connection.context);
      if (plugin) checkPlugin(plugin, programs, environment);
      // A key after a spread would give each call's link a hidden class of its own, which is slow.
      return clusterClient(Object.assign({ hasPlugin: Boolean(plugin) }, shared, scope));
    },
    download: (url, limits) => download(url, limits, environment),
    newScratch: () => new ScratchFiles(privateFolder),
    runInSandbox: (job, signal) => sandbox.run(job, signal),
    async describeProgram(program, signal) {
      const file = programs.locate(program);
      let output = '';
      const launch = { file, args: VERSION_ARGUMENTS[program], env: programs.environment };
      const { code, stderr } = await children.run(launch, { signal, onStdout: (chunk) => void (output += chunk) });
      if (code !== 0) throw new CommandError(`${file} does not run: ${stderr}`);
      return { file, version: /v\d[\w.+-]*/.exec(output)?.[0] };
    },
    closeForward: (id, owner) => shared.forwards.close(id, owner),
    closeForwards: (owner) => shared.forwards.closeAll(owner),
    async prepareConnection(connection) {
      if (settings.FAST_READS) await (await shared.apiServers.for(connection)).prepare();
    },
    dropConnections() {
      shared.apiServers.forget();
      shared.discovered.clear();
    },
    async close() {
      if (await children.close()) privateFolder.remove();
    },
  };
}
