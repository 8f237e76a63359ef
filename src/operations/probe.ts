// For the command line, which asks on behalf of the operator and not of a client.
import { randomBytes } from 'node:crypto';
import { TimeoutError } from '../errors.ts';
import { Call, SILENT_SUPERVISOR } from '../guard/call.ts';
import { planningFor } from '../guard/planning.ts';
import { whyThroughKubectl } from '../guard/read.ts';
import type { Runtime } from '../guard/runtime.ts';
import type { Program } from '../kubectl/invocation.ts';
import type { ResourceType } from '../model/resource-type.ts';
import { NO_TRACE } from '../observe/observer.ts';
import { namesOfType, versionFromKubectl } from '../plan/probes.ts';

const PROBE_SECONDS = 10;

/** A read-only call that ends after ten seconds. */
export function probeCall(runtime: Runtime, context?: string): Call {
  const nothing = (): void => undefined;
  const controller = new AbortController();
  const { signal } = controller;
  setTimeout(
    () => controller.abort(new TimeoutError(`No answer within ${PROBE_SECONDS} s.`)),
    PROBE_SECONDS * 1000,
  ).unref();
  return new Call(runtime, {
    tool: 'doctor',
    effect: 'read',
    caller: { remote: false },
    context,
    namespace: undefined,
    signal,
    timeoutSignal: () => signal,
    supervisor: SILENT_SUPERVISOR,
    trace: NO_TRACE,
    impactOf: () => Promise.reject(new Error('Nothing may be written from here.')),
    randomBytes: (_label, length) => randomBytes(length),
    tryOnce: (_basis, send) => send(),
    allowSeconds: nothing,
    progress: nothing,
    note: nothing,
  });
}

export function describeProgram(
  { runtime, request }: Call,
  program: Program,
): Promise<{ file: string; version: string | undefined }> {
  return runtime.backend.describeProgram(program, request.signal);
}

export async function wayOfReads(call: Call): Promise<string> {
  const reason = await whyThroughKubectl(call);
  return reason ? `through kubectl, because ${reason}` : 'straight from the API server';
}

export function versionThroughKubectl(call: Call): Promise<string | undefined> {
  return versionFromKubectl(planningFor(call));
}

export function objectNames(call: Call, type: ResourceType): Promise<string[] | undefined> {
  return namesOfType(planningFor(call), type);
}
