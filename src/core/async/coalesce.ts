import type { Writable } from 'node:stream';

/** Makes the writes of one tick a single system call, for libraries that write each small frame by itself. */
export function coalesceWrites(socket: Writable): void {
  const write = socket.write.bind(socket) as (...values: unknown[]) => boolean;
  let corked = false;
  const uncork = (): void => {
    corked = false;
    socket.uncork();
  };
  socket.write = (...values: unknown[]): boolean => {
    if (!corked) {
      corked = true;
      socket.cork();
      process.nextTick(uncork);
    }
    return write(...values);
  };
}
