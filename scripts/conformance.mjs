// Runs the server scenarios of the official MCP conformance suite against the built server, on loopback.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import path from 'node:path';
import { startCluster } from '../tests/cluster/harness.mjs';

const SUITE = '@modelcontextprotocol/conformance@0.2.0-alpha.12';
const FOLDER = path.resolve('.cache/conformance');
const NODE_22 = path.join(FOLDER, 'node');

// The other scenarios need the suite's own sample tools, or a capability that kubegate does not declare.
const IN_BOTH = ['tools-list', 'resources-list', 'prompts-list', 'dns-rebinding-protection'];
const SCENARIOS = {
  '2025-11-25': ['server-initialize', 'ping', ...IN_BOTH],
  '2026-07-28': [
    'server-stateless',
    'server-sse-multiple-streams',
    'http-header-validation',
    'caching',
    'sep-2164-resource-not-found',
    'input-required-result-unsupported-methods',
    ...IN_BOTH,
  ],
};

function install() {
  if (!existsSync(path.join(NODE_22, 'bin/node'))) {
    execFileSync('micromamba', ['create', '-y', '-q', '-p', NODE_22, '-c', 'conda-forge', 'nodejs=22']);
  }
  execFileSync('npm', ['install', '--silent', '--no-save', `--prefix=${FOLDER}`, SUITE]);
}

function checksOf(url, revision, scenario) {
  const output = path.join(FOLDER, 'results', revision, scenario);
  rmSync(output, { recursive: true, force: true });
  const options = ['--url', url, '--spec-version', revision, '--scenario', scenario, '--output-dir', output];
  spawnSync(path.join(NODE_22, 'bin/node'), [path.join(FOLDER, 'node_modules/.bin/conformance'), 'server', ...options]);
  return JSON.parse(readFileSync(path.join(output, readdirSync(output)[0], 'checks.json'), 'utf8'));
}

function passes(url, revision, scenario) {
  const checks = checksOf(url, revision, scenario).filter(({ status }) => status !== 'INFO');
  const tested = checks.filter(
    ({ status, errorMessage }) => status !== 'SKIPPED' && !errorMessage?.startsWith('Not testable'),
  );
  const failed = tested.filter(({ status }) => status !== 'SUCCESS');
  const counts = `${tested.length - failed.length} passed, ${failed.length} failed, ${checks.length - tested.length} not testable`;
  console.log(`${revision} ${scenario}: ${counts}`);
  for (const { id, errorMessage } of failed) console.log(`  ${id}: ${errorMessage}`);
  return tested.length > 0 && failed.length === 0;
}

install();
const cluster = await startCluster();
const env = {
  PATH: cluster.path,
  KUBECONFIG: cluster.kubeconfig,
  ENABLE_UNSAFE_STREAMABLE_HTTP_TRANSPORT: 'true',
  HOST: '127.0.0.1',
  PORT: '0',
};
const server = spawn(process.execPath, ['dist/index.js'], { env });
try {
  const [, origin] = /listening on (\S+)/.exec(await once(server.stderr, 'data'));
  for (const [revision, scenarios] of Object.entries(SCENARIOS)) {
    for (const scenario of scenarios) if (!passes(`${origin}/mcp`, revision, scenario)) process.exitCode = 1;
  }
} finally {
  server.kill();
  cluster.stop();
}
