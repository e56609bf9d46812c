import type { SFTPWrapper } from 'ssh2';

interface Protocol {
  channelData(channel: number, data: Buffer): void;
}

/** The private parts of ssh2's channel that this depends on. */
interface Channel {
  _protocol: Protocol;
  readonly outgoing: { readonly id: number; readonly packetSize: number };
}

/**
 * Sends the requests of one tick in as few SSH packets as hold them. ssh2 gives each its own, and
 * with small files, sealing those is a fifth of the work at both ends.
 */
export function packRequests(sftp: SFTPWrapper): void {
  const channel = sftp as unknown as Channel;
  const { _protocol: protocol, outgoing } = channel;
  const held: Buffer[] = [];
  let length = 0;
  const flush = (): void => {
    const [only] = held;
    try {
      if (only) protocol.channelData(outgoing.id, held.length === 1 ? only : Buffer.concat(held, length));
    } catch {
      // The connection has just ended, which fails every request that waits.
    }
    held.length = length = 0;
  };
  const channelData = (_: number, data: Buffer): void => {
    if (length + data.length > outgoing.packetSize) flush();
    if (held.length === 0) process.nextTick(flush);
    held.push(data);
    length += data.length;
  };
  channel._protocol = new Proxy(protocol, {
    get(target, name) {
      const member: unknown = Reflect.get(target, name);
      return name === 'channelData'
        ? channelData
        : typeof member === 'function'
          ? member.bind(target)
          : member;
    },
  });
}
