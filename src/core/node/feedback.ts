import { resolve } from 'node:path';
import { isLoopback } from '../config/broker-url.ts';
import type { Broker, FlowConfig } from '../config/flow-config.ts';
import { isWithin, realLocation } from '../disk/confinement.ts';
import { refusal } from '../errors.ts';
import type { Services } from '../flow/context.ts';
import { flowId, knownFlows, Note } from '../ledger/flows.ts';
import { isLocked } from '../ledger/lock.ts';
import { expandSetting, fixedRoots } from '../placement/place.ts';

/** The folders that a flow fills from a pump or exchange, or that it watches and sends to one. */
export interface Reach {
  readonly direction: 'fills' | 'watches';
  readonly folders: readonly string[];
  readonly channels: readonly string[];
}

/** Whatever a pump takes in it offers to all, so all of a pump is one channel. */
export function channelOf(
  { kind, host, port, vhost }: Pick<Broker, 'kind' | 'host' | 'port' | 'vhost'>,
  exchange = '',
): string {
  const place = `${isLoopback(host) ? 'localhost' : host}:${port}`;
  return kind === 'link' ? place : `${place} ${vhost} ${exchange}`;
}

export function reachOf(config: FlowConfig): Reach {
  const { input, output, moreInputs, moreOutputs, options } = config;
  if (input) {
    const channels = [input, ...moreInputs].flatMap(({ broker, bindings }) =>
      bindings.map(({ exchange }) => channelOf(broker, exchange)),
    );
    return { direction: 'fills', folders: fixedRoots(config), channels };
  }
  const folders = (config.component === 'poll' ? [] : options.path).map((path) =>
    resolve(expandSetting(config, path)),
  );
  return {
    direction: 'watches',
    folders,
    channels: (output ? [output, ...moreOutputs] : []).flatMap(({ broker, exchanges }) =>
      exchanges.map((each) => channelOf(broker, each)),
    ),
  };
}

function real(folder: string): string {
  try {
    return realLocation(folder);
  } catch {
    return folder;
  }
}

/** The folder of `ours` through which the two would send received files back, if there is one. */
export function loopedFolder(ours: Reach, theirs: Reach): string | undefined {
  const sameChannel = ours.channels.some((channel) => theirs.channels.includes(channel));
  if (ours.direction === theirs.direction || !sameChannel) return undefined;
  return ours.folders.find((one) =>
    theirs.folders.some((each) => isWithin(one, each) || isWithin(each, one)),
  );
}

/** Refuses a flow that, with one already running here, would send received files back without end. */
export function refuseFeedback({ ledger, stateDir }: Services, name: string, given: Reach): void {
  const reach = { ...given, folders: given.folders.map(real) };
  // Noted before looking, so that of two flows starting together at least one sees the other.
  ledger.transaction(() => new Note<Reach>(ledger, flowId(ledger, name), 'reach').write(reach));
  for (const other of knownFlows(ledger)) {
    const theirs = new Note<Reach>(ledger, other.id, 'reach').read();
    if (!theirs) continue;
    const shared = loopedFolder(reach, theirs);
    if (shared !== undefined && isLocked(stateDir, other.name)) {
      throw refusal(
        `${shared} overlaps a folder that ${other.name} ${theirs.direction}, so received files would be sent ` +
          'back to the same pump in a loop; use separate folders',
      );
    }
  }
}
