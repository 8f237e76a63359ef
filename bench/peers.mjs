// The servers that kubegate is compared with. They are only ever run, as black boxes.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const FOLDER = fileURLToPath(new URL('../.cache/peers', import.meta.url));
const KUBEGATE = fileURLToPath(new URL('../dist/index.js', import.meta.url));
const VERSIONS = { 'mcp-server-kubernetes': '4.1.7', 'kubernetes-mcp-server': '0.0.67' };
const GO_PACKAGE = `kubernetes-mcp-server-${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;

export const GO_SERVER = path.join(FOLDER, 'node_modules', GO_PACKAGE, 'bin', GO_PACKAGE);

export function installPeers() {
  if (existsSync(GO_SERVER)) return;
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(path.join(FOLDER, 'package.json'), JSON.stringify({ private: true, dependencies: VERSIONS }));
  execFileSync('npm', ['install', '--ignore-scripts'], { cwd: FOLDER, stdio: ['ignore', 2, 2] });
}

const kubectlCalls = {
  get: (namespace, name) => ['kubectl_get', { resourceType: 'pod', namespace, name }],
  list: (namespace) => ['kubectl_get', { resourceType: 'pods', namespace }],
};

export const SERVERS = {
  kubegate: { command: [process.execPath, KUBEGATE], ...kubectlCalls },
  original: {
    command: [process.execPath, path.join(FOLDER, 'node_modules/.bin/mcp-server-kubernetes')],
    ...kubectlCalls,
  },
  go: {
    command: [GO_SERVER],
    // By default it throttles itself to a few API requests a second, which would flatter kubegate.
    env: { KUBE_CLIENT_QPS: '100000', KUBE_CLIENT_BURST: '100000' },
    get: (namespace, name) => ['pods_get', { namespace, name }],
    list: (namespace) => ['pods_list_in_namespace', { namespace }],
  },
};

/** Not a peer, but the measure of what kubegate's own layers cost. It is bundled as kubegate is. */
export function floorServer() {
  const outdir = path.join(FOLDER, 'floor');
  rmSync(outdir, { recursive: true, force: true });
  buildSync({
    entryPoints: [fileURLToPath(new URL('floor-server.mjs', import.meta.url))],
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    alias: {
      '@modelcontextprotocol/server/_shims': fileURLToPath(new URL('../scripts/sdk-shims.mjs', import.meta.url)),
    },
    banner: { js: 'globalThis.__zod_globalConfig = { jitless: true };' },
  });
  return { command: [process.execPath, path.join(outdir, 'floor-server.mjs')], ...kubectlCalls };
}
