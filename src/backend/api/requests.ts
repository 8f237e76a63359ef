// Requests to the API server: through kubegate's own client where that can make them, and otherwise through kubectl.
import { pipeline, type Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { CallError, CommandError, messageOf } from '../../errors.ts';
import { invocation } from '../../kubectl/invocation.ts';
import type { Sink, StreamOptions } from '../backend.ts';
import { networkFailure, noAnswer, responseFailure, TooLarge } from '../failures.ts';
import type { Link } from '../link.ts';
import { launch } from '../process/launch.ts';
import type { ApiRequest } from './api-server.ts';
import { NeedsKubectl, Unanswered } from './needs-kubectl.ts';
import type { ApiResponse } from './shared-connection.ts';

const MAX_ERROR_BYTES = 1_000_000;

export interface RequestOptions extends StreamOptions {
  accept?: string | undefined;
  /** Without `write` it is a review, which is posted. */
  body?: string | undefined;
  write?: ApiRequest['write'];
  /** Takes the answer as it comes. Without it, the answer is held whole. */
  sink?: Sink | undefined;
  /** A lower limit than SPAWN_MAX_BUFFER for an answer that is held whole. */
  maxBytes?: number | undefined;
}

/** A sink's own failure, which must not pass for one of the connection. */
class SinkFailure extends Error {}

async function bodyOf(response: ApiResponse, maxBytes: number): Promise<string> {
  const body: Readable =
    response.headers['content-encoding'] === 'gzip'
      ? pipeline(response, (await import('node:zlib')).createGunzip({ chunkSize: 65_536 }), () => undefined)
      : response;
  const chunks: Buffer[] = [];
  let size = 0;
  body.on('data', (chunk: Buffer) => {
    if ((size += chunk.length) > maxBytes) body.destroy(new TooLarge(maxBytes));
    else chunks.push(chunk);
  });
  await finished(body);
  // A stream that was at its end can no longer fail.
  if (size > maxBytes) throw new TooLarge(maxBytes);
  return Buffer.concat(chunks).toString();
}

async function stream(response: ApiResponse, sink: Sink): Promise<string> {
  const deliver = async (chunk: string): Promise<void> => {
    try {
      await sink(chunk);
    } catch (cause) {
      throw new SinkFailure('', { cause });
    }
  };
  try {
    // A quiet watch sends only headers, and its reader needs to know that it has begun.
    await deliver('');
    for await (const chunk of response.setEncoding('utf8')) await deliver(chunk);
  } catch (error) {
    if (error instanceof SinkFailure) throw error;
    // Trying again through kubectl would give the sink the same lines twice.
    throw new CommandError('The connection to the API server was lost during the read. Try again.');
  }
  return '';
}

function maxBytesOf({ settings }: Link, { maxBytes = Infinity }: RequestOptions): number {
  return Math.min(maxBytes, settings.SPAWN_MAX_BUFFER);
}

async function readResponse(link: Link, response: ApiResponse, options: RequestOptions): Promise<string> {
  const { statusCode = 0, headers } = response;
  const { sink, write } = options;
  const cancel = (): void => void response.destroy();
  link.signal.addEventListener('abort', cancel);
  try {
    link.signal.throwIfAborted();
    for (const [, warning = ''] of headers.warning?.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g) ?? []) {
      link.warn?.(warning.replaceAll(/\\(.)/g, '$1'));
    }
    if (statusCode >= 300) {
      const failure = responseFailure(link, statusCode, await bodyOf(response, MAX_ERROR_BYTES));
      if (failure || !write) throw failure ?? new NeedsKubectl(`the server answered ${statusCode}`);
      const plain = `HTTP ${statusCode} came back, without a word from the API server`;
      throw statusCode >= 500 ? new Unanswered(plain) : new CommandError(`${plain}.`, { status: statusCode });
    }
    return await (sink ? stream(response, sink) : bodyOf(response, maxBytesOf(link, options)));
  } catch (error) {
    throw write && !(error instanceof CommandError) ? new Unanswered(messageOf(error)) : error;
  } finally {
    link.signal.removeEventListener('abort', cancel);
    // A response that was read to its end has already given its socket back.
    cancel();
  }
}

/**
 * Gives a NeedsKubectl if only kubectl may get an answer: for a login that kubegate does not know, a CA that only the
 * system trusts, or a failure that kubectl has its own words for.
 */
export async function requestDirectly(
  link: Link,
  path: string,
  options: RequestOptions = {},
): Promise<string | NeedsKubectl> {
  if (!link.settings.FAST_READS) return new NeedsKubectl('FAST_READS is false');
  const { accept = 'application/json, */*', body, write, sink, stopAfterSeconds } = options;
  const method = write?.method ?? (body ? 'POST' : 'GET');
  const stop = stopAfterSeconds === undefined ? undefined : AbortSignal.timeout(stopAfterSeconds * 1000);
  const stoppable = stop ? { ...link, signal: AbortSignal.any([link.signal, stop]) } : link;
  const request = { path, accept, body, write, isStream: Boolean(sink) };
  try {
    const server = await link.apiServers.for(link.connection);
    return await link.trace.step(method, { 'http.request.method': method, 'url.path': path.split('?', 1)[0] }, () =>
      server
        .request(stoppable, request, (response) => readResponse(stoppable, response, options))
        .catch((error: unknown) => {
          if (!stop?.aborted || link.signal.aborted || error instanceof SinkFailure) throw error;
          return '';
        }),
    );
  } catch (error) {
    if (error instanceof Unanswered) throw noAnswer(link, error.message);
    link.signal.throwIfAborted();
    if (error instanceof SinkFailure) throw error.cause;
    const failure = error instanceof CallError ? error : networkFailure(link, error);
    if (failure) throw failure;
    return new NeedsKubectl(messageOf(error));
  }
}

/** kubectl cannot pass on `accept`, so it gets the plain form of the answer. */
async function requestThroughKubectl(link: Link, path: string, options: RequestOptions): Promise<string> {
  const { body, sink, stopAfterSeconds } = options;
  const maxBytes = maxBytesOf(link, options);
  let answer = '';
  const hold = (chunk: string): void => {
    if ((answer += chunk).length > maxBytes) throw new TooLarge(maxBytes);
  };
  const command = invocation('kubectl', body ? 'create' : 'get', [], { raw: path, filename: body && '-' });
  const { stderr, error } = await launch(link, command, { stdin: body, onStdout: sink ?? hold, stopAfterSeconds });
  if (error) throw error;
  for (const [, warning = ''] of stderr.matchAll(/^Warning: (.*)/gm)) link.warn?.(warning);
  return answer;
}

export async function apiRequest(link: Link, path: string, options: RequestOptions = {}): Promise<string> {
  const answer = await requestDirectly(link, path, options);
  return typeof answer === 'string' ? answer : requestThroughKubectl(link, path, options);
}

/** Reads an API path. With a `sink`, the body is streamed to it. */
export function apiGet(link: Link, path: string, sink?: Sink): Promise<string> {
  return apiRequest(link, path, { sink });
}
