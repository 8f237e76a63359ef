#!/usr/bin/env node
import { readSettings, type Settings, VARIABLES } from './config/settings.ts';
import { ConfigError } from './errors.ts';
import { log } from './observe/log.ts';
import { NO_OBSERVER, type Observer } from './observe/observer.ts';
import { modeWarning } from './policy/modes.ts';
import { type App, createApp } from './server/app.ts';
import { serveOverStdio, type Serving } from './transport/stdio.ts';
import { version } from './version.ts';

const USAGE = `kubegate ${version}: an MCP server for Kubernetes, through kubectl and Helm

Usage:
  kubegate            serve MCP, over stdio unless HTTP is switched on
  kubegate doctor     check the programs, the kubeconfig and the cluster
  kubegate --version
  kubegate --help
`;

function help(): string {
  const topics = Object.entries(VARIABLES).map(([topic, variables]) => {
    const lines = Object.entries(variables).map(([name, schema]) => `  ${name}\n      ${schema.description}\n`);
    return `\n${topic} variables:\n${lines.join('')}`;
  });
  return USAGE + topics.join('');
}

async function observerFor(settings: Settings): Promise<Observer> {
  if (!settings.ENABLE_TELEMETRY) return NO_OBSERVER;
  const { startTelemetry } = await import('./observe/telemetry.ts');
  return startTelemetry(settings);
}

async function start(): Promise<App> {
  const settings = readSettings(process.env);
  const warning = modeWarning(settings);
  if (warning) log(`warning: ${warning}`);
  return createApp(settings, process.env, await observerFor(settings));
}

async function openTransport(app: App, onClientGone: () => void): Promise<Serving> {
  const { ENABLE_UNSAFE_STREAMABLE_HTTP_TRANSPORT, ENABLE_UNSAFE_SSE_TRANSPORT } = app.settings;
  if (!ENABLE_UNSAFE_STREAMABLE_HTTP_TRANSPORT && !ENABLE_UNSAFE_SSE_TRANSPORT) {
    return serveOverStdio(app, onClientGone);
  }
  const { serveOverHttp } = await import('./transport/http/serve.ts');
  return serveOverHttp(app);
}

async function serve(): Promise<void> {
  const app = await start();
  let stopping: Promise<void> | undefined;
  const shutDown = async (): Promise<void> => {
    await (await serving).close();
    await app.host.close();
    await app.observer.close();
    process.exit(0);
  };
  const stop = (): void => void (stopping ??= Promise.resolve().then(shutDown));
  const serving = openTransport(app, stop);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);
  await serving;
}

async function runDoctor(): Promise<void> {
  const app = await start();
  const { doctor } = await import('./doctor.ts');
  const { report, healthy } = await doctor(app);
  await app.host.close();
  process.stdout.write(report, () => process.exit(healthy ? 0 : 1));
}

async function main(command: string): Promise<void> {
  if (command === '') return serve();
  if (command === 'doctor') return runDoctor();
  if (command === '--version' || command === '-v') return void process.stdout.write(`${version}\n`);
  if (command === '--help' || command === '-h') return void process.stdout.write(help());
  throw new ConfigError(`unknown arguments: ${command}\n\n${USAGE}`);
}

try {
  await main(process.argv.slice(2).join(' '));
} catch (error) {
  if (!(error instanceof ConfigError)) throw error;
  log(error.message);
  process.exit(1);
}
