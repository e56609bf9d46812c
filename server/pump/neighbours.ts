import type { Broker, FlowConfig } from '../../src/core/config/flow-config.ts';
import type { Neighbour } from '../../src/core/config/pump-config.ts';
import { refusal } from '../../src/core/errors.ts';
import { loginAt, recogniseLink } from '../../src/core/ledger/known-links.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import type { Hello } from '../../src/core/link/protocol.ts';

type Direction = 'upstream' | 'downstream';

/** Names a neighbour in queues and return addresses. One that has moved keeps its name, and its flow's rows. */
export function keyOfNeighbour(
  ledger: Ledger,
  direction: Direction,
  link: Broker,
  all: readonly Broker[],
): string {
  return ledger.transaction(() => {
    const { key, movedFrom } = recogniseLink(ledger, direction, link, all);
    if (movedFrom !== undefined) {
      const names = [loginAt(link), movedFrom].map((login) => `${direction}/${login}`);
      ledger.run('UPDATE OR IGNORE flows SET name = ? WHERE name = ?', ...names);
    }
    return key;
  });
}

export function placeOf({ host, port }: Broker): string {
  return `${host}:${port}`;
}

/** The config of a flow that joins this pump to another. */
export function neighbourConfig(intake: FlowConfig, direction: Direction, link: Neighbour): FlowConfig {
  const options = {
    ...intake.options,
    download: direction === 'upstream',
    byteRateMax: link.byteRateMax ?? 0,
  };
  return {
    ...intake,
    name: `${direction}/${loginAt(link)}`,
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
