import { Console } from 'node:console';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { format } from 'node:util';
import { diag } from '@opentelemetry/api';
import { core, NodeSDK, resources } from '@opentelemetry/sdk-node';
import type { Settings } from '../config/settings.ts';
import { messageOf } from '../errors.ts';
import { version } from '../version.ts';
import { log } from './log.ts';
import { NO_OBSERVER, type Observer } from './observer.ts';
import { callTracer } from './spans.ts';

/** A stdio client kills a server that has not exited after 2 s. */
const FLUSH_MILLISECONDS = 1000;
const WARNING_MILLISECONDS = 300_000;

let quietUntil = 0;

/** Exports fail every few seconds while a collector is down. */
function warnOfFailure(error: unknown): void {
  if (Date.now() < quietUntil) return;
  quietUntil = Date.now() + WARNING_MILLISECONDS;
  log(`warning: telemetry did not reach the collector: ${messageOf(error)}`);
}

/** Stdout belongs to the protocol, and the SDK's own logger and its console exporters would write there. */
function divertToStderr(): void {
  globalThis.console = new Console(process.stderr);
  const level = core.diagLogLevelFromString(core.getStringFromEnv('OTEL_LOG_LEVEL'));
  delete process.env.OTEL_LOG_LEVEL;
  const write = (...parts: unknown[]): void => log(format(...parts));
  if (level) diag.setLogger({ error: write, warn: write, info: write, debug: write, verbose: write }, level);
}

export function startTelemetry(settings: Settings): Observer {
  const traces = settings.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT ?? settings.OTEL_EXPORTER_OTLP_ENDPOINT;
  const metrics = settings.OTEL_EXPORTER_OTLP_METRICS_ENDPOINT ?? settings.OTEL_EXPORTER_OTLP_ENDPOINT;
  if (!traces && !metrics) {
    log('warning: ENABLE_TELEMETRY is set without OTEL_EXPORTER_OTLP_ENDPOINT, so nothing is exported.');
    return NO_OBSERVER;
  }
  // The SDK reads the environment itself. Its own defaults are HTTP, and a collector on localhost.
  process.env.OTEL_EXPORTER_OTLP_PROTOCOL = settings.OTEL_EXPORTER_OTLP_PROTOCOL;
  if (!traces) process.env.OTEL_TRACES_EXPORTER = 'none';
  if (!metrics) process.env.OTEL_METRICS_EXPORTER = 'none';
  divertToStderr();

  const service = { 'service.name': 'kubernetes', 'service.version': settings.OTEL_SERVICE_VERSION ?? version };
  const sdk = new NodeSDK({
    resource: resources.defaultResource().merge(resources.resourceFromAttributes(service)),
    logRecordProcessors: [],
  });
  core.setGlobalErrorHandler(warnOfFailure);
  sdk.start();

  return {
    start: callTracer(settings.OTEL_CAPTURE_RESPONSE_METADATA),
    async close() {
      // The calls that the exit has cut short end their spans first.
      await nextTurn();
      const late = await Promise.race([sdk.shutdown().catch(warnOfFailure), sleep(FLUSH_MILLISECONDS, true)]);
      if (late) warnOfFailure('it did not answer before the exit.');
    },
  };
}
