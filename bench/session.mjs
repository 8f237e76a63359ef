import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

function peakMiB(pid) {
  const kibibytes = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
  return children.reduce((sum, child) => sum + peakMiB(child), kibibytes / 1024);
}

/** A server over stdio, behind as little of a client as the protocol needs, so that the time measured is the server's. */
export class Session {
  #waiting = new Map();
  #lastId = 0;

  static async start({ command: [program, ...args], env }, baseEnv) {
    const session = new Session(
      spawn(program, args, { env: { ...baseEnv, ...env }, stdio: ['pipe', 'pipe', 'ignore'] }),
    );
    await session.request('initialize', {
      protocolVersion: '2025-06-18',
      capabilities: {},
      clientInfo: { name: 'bench', version: '1' },
    });
    session.#send({ method: 'notifications/initialized' });
    session.toolListBytes = Buffer.byteLength(JSON.stringify((await session.request('tools/list', {})).result));
    return session;
  }

  constructor(child) {
    this.child = child;
    createInterface(child.stdout).on('line', (line) => {
      const message = line.startsWith('{') ? JSON.parse(line) : {};
      this.#waiting.get(message.id)?.(message);
      this.#waiting.delete(message.id);
    });
    child.on('exit', () => this.#waiting.forEach((answer) => answer({ error: { message: 'The server ended.' } })));
  }

  request(method, params) {
    if (this.child.exitCode !== null) throw new Error('The server ended.');
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  /** The texts of a tool's reply. A failure throws, so that it is never timed as an answer. */
  async call(name, args) {
    const { result, error } = await this.request('tools/call', { name, arguments: args });
    if (error || result.isError) throw new Error(`${name} failed: ${JSON.stringify(error ?? result).slice(0, 300)}`);
    return result.content.map(({ text }) => text).join('\n');
  }

  /** The peaks of the server and of the children that it keeps, added up. */
  peakMiB() {
    return peakMiB(this.child.pid);
  }

  async close() {
    this.child.kill();
    await once(this.child, 'exit');
  }

  #send(message) {
    this.child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  }
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

export async function timed(work) {
  const started = performance.now();
  const text = await work();
  return { ms: performance.now() - started, bytes: Buffer.byteLength(text ?? ''), text };
}

/** Runs the contenders in turn, each round starting with another, and gives each one's median or its failure. */
export async function interleaved(rounds, contenders) {
  const entries = Object.entries(contenders).map(([name, work]) => ({ name, work, samples: [] }));
  for (let round = 0; round < rounds; round++) {
    for (const index of entries.keys()) {
      const entry = entries[(index + round) % entries.length];
      if (!entry.failure) {
        await timed(entry.work).then(
          (sample) => entry.samples.push(sample),
          (error) => (entry.failure = error.message),
        );
      }
    }
  }
  return Object.fromEntries(
    entries.map(({ name, samples, failure }) => [
      name,
      failure ? { failure } : { ms: median(samples.map(({ ms }) => ms)), bytes: samples.at(-1).bytes },
    ]),
  );
}
