import {
  type Context,
  metrics,
  propagation,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
  type Tracer,
} from '@opentelemetry/api';
import { version } from '../version.ts';
import {
  failureAttributes,
  operationAttributes,
  outcomeAttributes,
  requestAttributes,
  responseAttributes,
  stepErrorType,
} from './attributes.ts';
import type { Attributes, CallTrace, Observer } from './observer.ts';

/** The boundaries that the MCP semantic conventions advise, in seconds. */
const DURATION_BUCKETS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300];

function endSpan(span: Span, attributes: Attributes): void {
  const error = attributes['error.message'] ?? attributes['error.type'];
  span.setAttributes(attributes);
  span.setStatus(error ? { code: SpanStatusCode.ERROR, message: String(error) } : { code: SpanStatusCode.OK });
  span.end();
}

function stepsUnder(parent: Context, tracer: Tracer): CallTrace['step'] {
  return async (name, attributes, work, describe) => {
    const span = tracer.startSpan(name, { kind: SpanKind.CLIENT, attributes }, parent);
    try {
      const result = await work();
      endSpan(span, describe?.(result) ?? {});
      return result;
    } catch (error) {
      endSpan(span, { 'error.type': stepErrorType(error) });
      throw error;
    }
  };
}

/** Gives each call a span, a count and a duration. The SDK must have been started. */
export function callTracer(withResponseMetadata: boolean): Observer['start'] {
  const tracer = trace.getTracer('kubegate', version);
  const meter = metrics.getMeter('kubegate', version);
  const calls = meter.createCounter('kubegate.calls', { unit: '{call}', description: 'Calls that have ended.' });
  const durations = meter.createHistogram('mcp.server.operation.duration', {
    unit: 's',
    description: 'The time from receiving a call to answering it.',
    advice: { explicitBucketBoundaries: DURATION_BUCKETS },
  });

  return (call) => {
    const started = performance.now();
    const operation = operationAttributes(call);
    const name = [operation['mcp.method.name'], operation['gen_ai.tool.name']].filter(Boolean).join(' ');
    const parent = propagation.extract(ROOT_CONTEXT, { traceparent: call.traceparent, tracestate: call.tracestate });
    const attributes = { ...operation, ...requestAttributes(call) };
    const span = tracer.startSpan(name, { kind: SpanKind.SERVER, attributes }, parent);
    return {
      step: stepsUnder(trace.setSpan(parent, span), tracer),
      end(outcome) {
        const milliseconds = performance.now() - started;
        const failure = failureAttributes(outcome);
        const labels = failure ? { ...operation, 'error.type': failure['error.type'] } : operation;
        calls.add(1, labels);
        durations.record(milliseconds / 1000, labels);
        if (!span.isRecording()) return;
        endSpan(span, {
          'tool.duration_ms': Math.round(milliseconds),
          ...outcomeAttributes(outcome),
          ...(withResponseMetadata && responseAttributes(outcome.reply)),
          ...failure,
        });
      },
    };
  };
}
