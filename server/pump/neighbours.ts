import type { Broker, FlowConfig } from '../../src/core/config/flow-config.ts';
import type { Neighbour } from '../../src/core/config/pump-config.ts';
import { refusal } from '../../src/core/errors.ts';
import type { Hello } from '../../src/core/link/protocol.ts';

export function placeOf({ host, port }: Broker): string {
  return `${host}:${port}`;
}

/** The config of a flow that joins this pump to another. */
export function neighbourConfig(
  intake: FlowConfig,
  direction: 'upstream' | 'downstream',
  link: Neighbour,
): FlowConfig {
  const options = {
    ...intake.options,
    download: direction === 'upstream',
    byteRateMax: link.byteRateMax ?? 0,
  };
  return {
    ...intake,
    name: `${direction}/${link.user}@${placeOf(link)}`,
    options,
    output: undefined,
    notices: [],
  };
}

/** Routes tell pumps apart by name, so two of one name would each drop all of the other's files. */
export function refuseNamesake(ownName: string, { pump }: Hello): void {
  if (pump === ownName)
    throw refusal(`that pump is named ${pump} too; give each a name of its own in pump.conf`);
}
