import { homedir } from 'node:os';
import type { Settings } from '../../src/contract/requests.ts';
import {
  type Direction,
  type Folder,
  needsUser,
  type Overall,
  type Snapshot,
  type Traffic,
  type Transfer,
} from '../../src/contract/views.ts';
import type { FlowStatus } from '../../src/core/node/status.ts';
import { usualFolders } from '../cli/import.ts';
import type { Entry } from './catalogue.ts';
import { Meter } from './meter.ts';
import { suggestedFolder } from './places.ts';
import { type Evidence, findProblems, namesOf, OF_FLOWS } from './problems.ts';

const RECENT = 12;
const TRANSFERS_MAX = 6;
const UNTRIED = `SELECT 1 FROM duties WHERE ${OF_FLOWS} AND due NOT NULL AND attempts = 0`;

const STATES: Record<FlowStatus['state'], Folder['state']> = {
  running: 'running',
  offline: 'offline',
  held: 'held',
  standby: 'held',
  unresponsive: 'held',
  failed: 'failed',
  stopped: 'stopped',
  disabled: 'stopped',
};

export interface Circumstances {
  readonly version: string;
  readonly settings: Settings;
  readonly isPaused: boolean;
  readonly isAttached: boolean;
}

function folderOf(
  { name, config, direction, folders, broker }: Entry,
  status: FlowStatus | undefined,
  disabled: readonly string[],
): Folder {
  const { state = 'stopped' } = status ?? {};
  const { to = [], readers = [] } = config?.options ?? {};
  return {
    name,
    direction,
    path: folders[0],
    connection: broker?.label,
    state: !config ? 'failed' : STATES[state],
    isOn: !disabled.includes(name),
    filters: config?.rules.length ?? 0,
    isRestricted: to.length + readers.length > 0,
  };
}

/** Sums up the node for the window and the tray. */
export class Overview {
  readonly #meters = { send: new Meter('announced'), receive: new Meter('delivered') };

  of(evidence: Evidence, { version, settings, isPaused, isAttached }: Circumstances): Snapshot {
    const { statuses, entries, connections, ledger, history, drops } = evidence;
    const directionOf = ({ name }: FlowStatus): Direction | undefined =>
      entries.find((entry) => entry.name === name)?.direction ??
      (/^post\/dropped-|#/.test(name) ? 'send' : undefined);
    const { send = [], receive = [] } = Object.groupBy(
      statuses,
      (status) => directionOf(status) ?? 'neither',
    );
    const transfers = [...send, ...receive]
      .flatMap((status) => status.transfers ?? [])
      .map(({ direction, relPath, bytes, size, bytesPerSecond }): Transfer => ({
        direction: direction === 'sending' ? 'send' : 'receive',
        relPath,
        done: bytes,
        size,
        bytesPerSecond,
      }));
    const trafficOf = (direction: Direction, own: readonly FlowStatus[], unposted = 0): Traffic => ({
      ...this.#meters[direction].read(own),
      waiting: own.reduce((sum, { waiting, unsent }) => sum + waiting + unsent, unposted),
    });
    const unposted = drops.pending.reduce((sum, { paths, failure }) => sum + (failure ? 0 : paths.length), 0);
    const traffic = { send: trafficOf('send', send, unposted), receive: trafficOf('receive', receive) };
    const isMoving = transfers.length > 0 || traffic.send.filesPerSecond + traffic.receive.filesPerSecond > 0;
    const running = statuses.filter(({ state, waiting }) => state === 'running' && waiting > 0);
    const problems = findProblems(evidence);
    const ranking: [Overall, boolean][] = [
      ['paused', isPaused],
      ['attention', problems.some(needsUser)],
      ['offline', problems.some(({ kind }) => kind === 'offline')],
      ['busy', isMoving || unposted > 0 || ledger.get(UNTRIED, namesOf(running)) !== undefined],
    ];
    const newest = { search: '', offset: 0, limit: RECENT };
    const [sent, received] = [
      history.page({ list: 'sent', ...newest }),
      history.page({ list: 'received', ...newest }),
    ];
    return {
      version,
      overall: ranking.find(([, holds]) => holds)?.[0] ?? 'idle',
      isAttached,
      settings,
      suggested: {
        home: homedir(),
        folder: suggestedFolder(entries.flatMap(({ folders }) => folders)),
        sr3: usualFolders().config,
      },
      connections,
      folders: entries.map((entry) =>
        folderOf(
          entry,
          statuses.find(({ name }) => name === entry.name),
          evidence.disabled,
        ),
      ),
      traffic,
      transfers: transfers.slice(0, TRANSFERS_MAX),
      recent: [...received.rows, ...sent.rows].sort((one, other) => other.time - one.time).slice(0, RECENT),
      arrivals: received.upTo,
      problems,
    };
  }
}
