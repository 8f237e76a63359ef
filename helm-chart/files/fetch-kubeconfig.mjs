// The init container. It runs each source of a plan, with no shell, and merges what they give into $KUBECONFIG.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const ATTEMPT_MILLISECONDS = 120_000;

const { KUBECONFIG } = process.env;
const { sources, defaultContext, maxRetries, retryDelay } = JSON.parse(readFileSync(process.argv[2], 'utf8'));

/** No message quotes the arguments or the output, since either may hold credentials. */
function fetchOnce({ command, args }) {
  rmSync(KUBECONFIG, { force: true });
  const { error, status, signal, stdout } = spawnSync(command, args, {
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: ATTEMPT_MILLISECONDS,
  });
  if (error?.code === 'ENOENT') throw new Error(`the image has no program ${command}`);
  if (status !== 0) throw new Error(`${command} ended with ${error?.code ?? signal ?? `code ${status}`}`);
  if (!existsSync(KUBECONFIG)) writeFileSync(KUBECONFIG, stdout, { mode: 0o600 });

  const view = spawnSync('kubectl', ['config', 'view', '--flatten', '--output=json']);
  const config = view.status === 0 ? JSON.parse(view.stdout) : {};
  if (!config.contexts?.length) throw new Error(`${command} did not give a kubeconfig with a context`);
  return config;
}

async function fetchWithRetries(source) {
  for (let retries = 0; ; retries++) {
    try {
      return fetchOnce(source);
    } catch (error) {
      console.error(`${source.name}, attempt ${retries + 1} of ${maxRetries + 1}: ${error.message}.`);
      if (retries === maxRetries) process.exit(1);
      await sleep(retryDelay * 1000);
    }
  }
}

const merged = { apiVersion: 'v1', kind: 'Config', clusters: [], users: [], contexts: [] };
let current = defaultContext;

for (const source of sources) {
  const config = await fetchWithRetries(source);
  // Kubeconfigs often share names such as "default". Merged as they are, a context would reach another's cluster.
  const own = (name) => `${source.name}/${name}`;
  for (const list of ['clusters', 'users']) {
    merged[list].push(...(config[list] ?? []).map((entry) => ({ ...entry, name: own(entry.name) })));
  }
  for (const { name, context } of config.contexts) {
    const wanted = source.context ?? name;
    const unique = merged.contexts.some((other) => other.name === wanted) ? own(wanted) : wanted;
    const user = context.user ? own(context.user) : '';
    merged.contexts.push({ name: unique, context: { ...context, cluster: own(context.cluster), user } });
    if (name === config['current-context']) current ||= unique;
  }
}

merged['current-context'] = current || merged.contexts[0].name;
writeFileSync(KUBECONFIG, JSON.stringify(merged), { mode: 0o600 });
console.log(`Contexts: ${merged.contexts.map(({ name }) => name).join(', ')}.`);
