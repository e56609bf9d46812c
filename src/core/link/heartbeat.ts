import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { PING_MS } from './protocol.ts';

const MISSED_BEATS = 3;

/** Calls `silent` when nothing at all has come from the other side for a few pings. */
export function watchForSilence(webSocket: WebSocket, socket: Duplex, silent: (cause: Error) => void): void {
  let missed = 0;
  // Any bytes count: on a slow link a pong can wait long behind data.
  socket.on('data', () => (missed = 0));
  const timer = setInterval(() => {
    if (++missed < MISSED_BEATS) webSocket.ping();
    else silent(new Error('the link has stalled: no answer to heartbeats'));
  }, PING_MS);
  webSocket.once('close', () => clearInterval(timer));
}
