import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { json } from 'node:stream/consumers';
import type { LiveStatus } from '../flow/flow.ts';

const TOKEN_BYTES = 32;
const PATIENCE_MS = 3000;

export interface FailedStatus {
  readonly state: 'failed';
  readonly reason: string;
}

/** By flow name. */
export type NodeStatus = Readonly<Record<string, LiveStatus | FailedStatus>>;

/** What a front end may ask of a running node, in its own process or from another. */
export interface NodeControl {
  status(): Promise<NodeStatus>;
}

/** Kept in the ledger, which only its owner can read. */
export interface ControlAddress {
  readonly pid: number;
  readonly port: number;
  readonly token: string;
}

/** Answers on loopback to those who know the token. It needs no disk, so it can say that the disk is full. */
export async function serveControl(
  control: NodeControl,
): Promise<{ address: ControlAddress; close(): void }> {
  const token = randomBytes(TOKEN_BYTES);
  const server = createServer((socket) => {
    socket.on('error', () => {}).setTimeout(PATIENCE_MS, () => socket.destroy());
    socket.once('data', (shown: Buffer) => {
      if (shown.length !== TOKEN_BYTES || !timingSafeEqual(shown, token)) socket.destroy();
      else void control.status().then((status) => socket.end(JSON.stringify(status)));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return { address: { pid: process.pid, port, token: token.toString('hex') }, close: () => server.close() };
}

export function remoteControl({ port, token }: ControlAddress): NodeControl {
  return {
    status: async () => {
      const socket = connect({ host: '127.0.0.1', port, signal: AbortSignal.timeout(PATIENCE_MS) });
      socket.write(Buffer.from(token, 'hex'));
      return (await json(socket)) as NodeStatus;
    },
  };
}
