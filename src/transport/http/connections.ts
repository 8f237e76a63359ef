import type { Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

const MOST_SPARE_CONNECTIONS = 512;

/**
 * Bounds the connections that do no work for a known caller. The oldest of them makes way for a new one, so that
 * opening many and saying nothing keeps nobody out.
 */
export class Connections {
  private readonly open = new Set<Socket>();
  /** In the order in which they became spare. */
  private readonly spare = new Set<Socket>();

  constructor(server: Server) {
    server.on('connection', (socket) => {
      this.open.add(socket);
      socket.on('close', () => {
        this.open.delete(socket);
        this.spare.delete(socket);
      });
      this.addSpare(socket);
    });
  }

  /** Protects the connection until this response has ended. */
  keepFor(response: ServerResponse): void {
    const { socket } = response.req;
    this.spare.delete(socket);
    response.on('close', () => this.open.has(socket) && this.addSpare(socket));
  }

  /** Closes each connection once what was written to it has been sent. */
  closeAll(): void {
    for (const socket of this.open) socket.destroySoon();
  }

  private addSpare(socket: Socket): void {
    this.spare.add(socket);
    const [oldest] = this.spare;
    if (!oldest || this.spare.size <= MOST_SPARE_CONNECTIONS) return;
    this.spare.delete(oldest);
    oldest.destroy();
  }
}
