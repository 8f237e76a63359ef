// The kept-alive connections to one API server, under one TLS identity.
import http, { type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { checkServerIdentity, type ConnectionOptions, createSecureContext } from 'node:tls';
import { messageOf } from '../../errors.ts';
import { NeedsKubectl, Unanswered } from './needs-kubectl.ts';
import { hostOf } from './proxy-variables.ts';
import type { ApiResponse, SharedConnection } from './shared-connection.ts';

const CONNECT_SECONDS = 10;
/** A NAT or a sleeping laptop drops a connection without a word. After this long, a new one is tried beside it. */
const SILENCE_MILLISECONDS = 3000;
const POOL = { keepAlive: true, keepAliveMsecs: 15_000, maxFreeSockets: 100, timeout: 90_000 };

export interface ServerRoute {
  server: URL;
  proxy: string | undefined;
  tlsServerName: string | undefined;
  insecure: boolean;
  /** Takes the place of the network. */
  dial: (() => Duplex) | undefined;
}

/** In PEM. */
export interface Certificates {
  ca: string | undefined;
  cert: string | undefined;
  key: string | undefined;
}

interface WireRequest {
  path: string;
  headers: OutgoingHttpHeaders;
  method: string;
  body: Buffer | undefined;
  /** It changes something, so it is sent only once. Any other request may be sent twice. */
  isWrite: boolean;
  isStream: boolean;
}

function tooSlow(): Error {
  return Object.assign(new Error(`no connection within ${CONNECT_SECONDS} s`), { code: 'ETIMEDOUT' });
}

async function agentFor({ server, proxy, dial }: ServerRoute): Promise<http.Agent> {
  if (dial) return Object.assign(new http.Agent(POOL), { createConnection: dial });
  if (server.protocol === 'http:') {
    if (proxy) throw new NeedsKubectl('a server without TLS is behind a proxy');
    return new http.Agent(POOL);
  }
  if (!proxy) return new https.Agent(POOL);
  if (/^https?:/.test(proxy)) return new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, POOL);
  if (!/^socks5h?:/.test(proxy)) throw new NeedsKubectl('the proxy is not an http, https or socks5 one');
  const { SocksProxyAgent } = await import('socks-proxy-agent');
  // As with kubectl, the proxy resolves the name. The agent's own timeout would also end a quiet watch.
  return Object.assign(new SocksProxyAgent(proxy.replace(/^socks5:/, 'socks5h:'), POOL), { timeout: null });
}

export class Sockets {
  private readonly tls: ConnectionOptions & { host: string; port: number };
  private shared: SharedConnection | undefined;

  private constructor(
    private readonly route: ServerRoute,
    certificates: Certificates,
    private readonly agent: http.Agent,
  ) {
    const { server, tlsServerName, insecure } = route;
    const name = tlsServerName ?? hostOf(server);
    this.tls = {
      host: hostOf(server),
      port: Number(server.port) || (server.protocol === 'https:' ? 443 : 80),
      secureContext: createSecureContext(certificates),
      servername: isIP(name) ? '' : name,
      rejectUnauthorized: !insecure,
      checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
    };
  }

  /** It contacts nothing. */
  static async create(route: ServerRoute, certificates: Certificates): Promise<Sockets> {
    return new Sockets(route, certificates, await agentFor(route));
  }

  /** Resolves when the headers have come. From then on, the caller must read the response or destroy it. */
  async send(wire: WireRequest, signal: AbortSignal): Promise<ApiResponse> {
    const shared = this.isOneOfMany(wire) ? await this.sharedConnection() : undefined;
    signal.throwIfAborted();
    return (shared && (await shared.get(wire.path, wire.headers, signal))) ?? this.sendAlone(wire, signal);
  }

  closeIdle(): void {
    this.shared?.close();
    for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
  }

  /** A plain read that would need a further connection. */
  private isOneOfMany({ method, isStream }: WireRequest): boolean {
    const { route, agent, shared } = this;
    const isDirect = route.server.protocol === 'https:' && !route.proxy;
    if (method !== 'GET' || isStream || !isDirect || shared?.isRefused) return false;
    return Object.keys(agent.sockets).length > 0 && Object.keys(agent.freeSockets).length === 0;
  }

  private async sharedConnection(): Promise<SharedConnection> {
    if (this.shared?.isClosed === false) return this.shared;
    const { SharedConnection } = await import('./shared-connection.ts');
    if (!this.shared || this.shared.isClosed) {
      const handshake = { milliseconds: CONNECT_SECONDS * 1000, error: tooSlow };
      this.shared = new SharedConnection(this.route.server, this.tls, handshake);
    }
    return this.shared;
  }

  private async sendAlone(
    { path, method, headers, body, isWrite }: WireRequest,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    signal.throwIfAborted();
    const { request } = this.route.server.protocol === 'https:' ? https : http;
    const pending = new Set<ClientRequest>();
    let timer: NodeJS.Timeout | undefined;
    let abort = (): void => undefined;
    let hasLeft = false;
    try {
      return await new Promise((resolve, reject) => {
        const attempt = (): void => {
          const outgoing = request({ agent: this.agent, method, path, headers, ...this.tls });
          let isRepeated = false;
          const repeat = (): void => {
            if (isRepeated) return;
            isRepeated = true;
            this.closeIdle();
            attempt();
          };
          pending.add(outgoing);
          clearTimeout(timer);
          timer = setTimeout(() => reject(tooSlow()), CONNECT_SECONDS * 1000);
          outgoing
            .on('finish', () => {
              if (!pending.has(outgoing) || isRepeated) return;
              clearTimeout(timer);
              hasLeft = true;
              if (outgoing.reusedSocket && !isWrite) timer = setTimeout(repeat, SILENCE_MILLISECONDS);
            })
            .on('proxyConnect', ({ statusCode }: { statusCode: number }) => {
              if (statusCode !== 200) reject(new NeedsKubectl(`the proxy answered ${statusCode}`));
            })
            .on('response', (response) => {
              resolve(response);
              pending.delete(outgoing);
              for (const other of pending) other.destroy();
              pending.clear();
            })
            .on('error', (error) => {
              if (!pending.delete(outgoing)) return;
              if (outgoing.reusedSocket && !(isWrite && hasLeft)) repeat();
              else reject(error);
            })
            .end(body);
        };
        abort = () => reject(signal.reason);
        signal.addEventListener('abort', abort);
        attempt();
      });
    } catch (error) {
      throw isWrite && hasLeft && !(error instanceof NeedsKubectl) ? new Unanswered(messageOf(error)) : error;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
      for (const outgoing of pending) outgoing.destroy();
      pending.clear();
    }
  }
}
