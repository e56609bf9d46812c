import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAddress } from '../config/broker-url.ts';
import type { Broker } from '../config/flow-config.ts';
import { systemCode } from '../errors.ts';
import type { Announcement } from '../message/announcement.ts';
import { decode } from '../message/codec.ts';
import { isMembers, type Members } from '../message/members.ts';

/** What sr3 changes in a message before it announces it, keeping the value that it received. */
const RESTORED = ['baseUrl', 'relPath', 'retrievePath'];

export interface Retry {
  readonly message: Announcement;
  readonly exchange: string;
}

function isAlive(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) === 'EPERM';
  }
}

/** A line is Python's JSON for one message, with the members that never leave sr3 listed in it. */
export function readRetry(line: string): Retry {
  const members = JSON.parse(line) as Members;
  const listed = isMembers(members['_deleteOnPost']) ? members['_deleteOnPost']['py/set'] : [];
  const local = new Set([listed, 'report'].flat());
  const kept = Object.entries(members).filter(([name]) => !local.has(name) && !/^(?:_|py\/)/.test(name));
  const restored = RESTORED.flatMap((name) =>
    `old_${name}` in members ? [[name, members[`old_${name}`]] as const] : [],
  );
  const exchange = typeof members['exchange'] === 'string' ? members['exchange'] : '';
  const body = JSON.stringify(Object.fromEntries([...kept, ...restored]));
  return { message: decode({ exchange, topic: '', contentType: 'application/json', body }), exchange };
}

/** The folder in which sr3 keeps the state of one config. */
export class Sr3State {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  get isDisabled(): boolean {
    return this.#files('disabled').length > 0;
  }

  /** The pid file of an instance that still runs. */
  get runningInstance(): string | undefined {
    return this.#files('*.pid').find((file) => isAlive(Number(readFileSync(file, 'utf8'))));
  }

  /** Messages that sr3 has acknowledged, and has yet to transfer or to announce. */
  get retryLines(): string[] {
    const lines = this.#files('diskqueue_*_retry_*').flatMap((file) =>
      readFileSync(file, 'utf8').split('\n'),
    );
    return [...new Set(lines)].filter((line) => line.trim() !== '');
  }

  queueAt({ host, user }: Broker): string | undefined {
    const saved = this.#files('subscriptions.json').flatMap(
      (file) =>
        JSON.parse(readFileSync(file, 'utf8') || '[]') as { broker: string; queue?: { name?: string } }[],
    );
    const listed = saved.find(({ broker }) => {
      const address = parseAddress(broker.split(' ', 1)[0] ?? '');
      return address.host === host && (address.user ?? 'anonymous') === user;
    });
    const file = this.#files('*.qname').find((each) => each.endsWith(`.${user}.qname`));
    return listed?.queue?.name || (file && readFileSync(file, 'utf8').trim()) || undefined;
  }

  #files(pattern: string): string[] {
    return globSync(pattern, { cwd: this.#folder }).map((name) => join(this.#folder, name));
  }
}
