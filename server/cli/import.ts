import { hash } from 'node:crypto';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { homedir, hostname } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { FlowConfig } from '../../src/core/config/flow-config.ts';
import { listFlowConfigs, loadFlowConfig } from '../../src/core/config/load.ts';
import { describe, refusal } from '../../src/core/errors.ts';
import { rowOf } from '../../src/core/flow/backlog.ts';
import { own } from '../../src/core/flow/flow.ts';
import { findHome } from '../../src/core/home.ts';
import { DutyRecords } from '../../src/core/ledger/duties.ts';
import { flowId, Note } from '../../src/core/ledger/flows.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { keepsRunning } from '../../src/core/node/config-keeper.ts';
import { Marks } from '../../src/core/node/marks.ts';
import { queuesOf } from '../../src/core/node/set-up.ts';
import { readRetry, Sr3State } from '../../src/core/node/sr3-state.ts';
import { counted, type Invocation } from './invocation.ts';
import { eachConfig, printResults, type Result } from './results.ts';

const NOT_COPIED = /\.pyc?$|(?:^|[/\\])(?:\.git|__pycache__)(?:[/\\]|$)/;

export interface ImportFlags {
  readonly state?: string;
}

export function usualFolders(): { config: string; state: string } {
  const { env, platform } = process;
  if (platform === 'darwin')
    return {
      config: join(homedir(), 'Library/Application Support/sr3'),
      state: join(homedir(), 'Library/Caches/sr3'),
    };
  if (platform === 'win32') {
    const root = join(env['LOCALAPPDATA'] ?? '', 'MetPX', 'sr3');
    return { config: root, state: join(root, 'Cache') };
  }
  return {
    config: join(env['XDG_CONFIG_HOME'] || join(homedir(), '.config'), 'sr3'),
    state: join(env['XDG_CACHE_HOME'] || join(homedir(), '.cache'), 'sr3'),
  };
}

/** Overwrites nothing, so that edits outlast a second import. Returns the files that are there with other text. */
function copyTree(from: string, to: string): string[] {
  const differing: string[] = [];
  for (const name of readdirSync(from, { recursive: true, encoding: 'utf8' })) {
    const [source, target] = [join(from, name), join(to, name)];
    if (
      NOT_COPIED.test(name) ||
      name.startsWith('Cache') ||
      !statSync(source, { throwIfNoEntry: false })?.isFile()
    )
      continue;
    const bytes = readFileSync(source);
    mkdirSync(dirname(target), { recursive: true });
    if (!existsSync(target)) writeFileSync(target, bytes, { mode: 0o600 });
    else if (name === 'credentials.conf') {
      const known = new Set(readFileSync(target, 'utf8').split(/\r?\n/));
      const added = bytes
        .toString()
        .split(/\r?\n/)
        .filter((line) => line !== '' && !known.has(line));
      if (added.length > 0) appendFileSync(target, `\n${added.join('\n')}\n`);
    } else if (!readFileSync(target).equals(bytes)) differing.push(name);
  }
  return differing;
}

function takeRetries(ledger: Ledger, config: FlowConfig, lines: readonly string[]): string[] {
  const id = flowId(ledger, keepsRunning(config) ? config.name : `${config.name}#0`);
  const [taken, digest] = [new Note<string>(ledger, id, 'retries from sr3'), hash('sha256', lines.join())];
  if (lines.length === 0 || taken.read() === digest) return [];
  const [duties, unreadable] = [
    new DutyRecords(ledger, id, 'receive'),
    new DutyRecords(ledger, id, 'unreadable'),
  ];
  let bad = 0;
  ledger.transaction(() => {
    for (const line of lines) {
      const schedule = { due: Date.now(), attempts: 0, failingSince: null, error: null };
      try {
        const { message, exchange } = readRetry(line);
        duties.insert(rowOf({ path: message.relPath, message, exchange }), schedule);
      } catch (error) {
        const row = {
          path: 'a retry from sr3',
          key: hash('sha256', line),
          origin: '',
          time: '',
          exchange: '',
          message: line,
        };
        unreadable.insert(row, { ...schedule, due: null, failingSince: Date.now(), error: describe(error) });
        bad++;
      }
    }
    taken.write(digest);
  });
  return [
    `took over ${counted(lines.length - bad, 'waiting file')}${bad > 0 ? `, and set aside ${bad} that cannot be read` : ''}`,
  ];
}

async function takeState(ledger: Ledger, config: FlowConfig, state: Sr3State): Promise<string[]> {
  const done: string[] = [];
  for (const [{ broker }, memory] of queuesOf({ ledger, config })) {
    const queue = state.queueAt(broker);
    if (queue !== undefined) await memory.takeOver(queue);
    done.push(
      queue === undefined ? `sr3 has saved no queue at ${broker.label}` : `took over the queue ${queue}`,
    );
  }
  return [...done, ...takeRetries(ledger, config, state.retryLines)];
}

export async function importSr3(
  call: Invocation,
  dir: string | undefined,
  flags: ImportFlags,
): Promise<void> {
  printResults(call, await takeOverSr3(call.home.configDir, dir, flags), '');
}

/** Copies sr3's configs, and takes over its queues and retries. It changes none of sr3's files. */
export async function takeOverSr3(
  configDir: string,
  dir: string | undefined,
  flags: ImportFlags,
): Promise<Result[]> {
  const usual = usualFolders();
  const [from, stateRoot] = [resolve(dir ?? usual.config), resolve(flags.state ?? usual.state)];
  const names = listFlowConfigs(from);
  if (names.length === 0) throw refusal(`there are no configs in ${from}; name sr3's config folder`);
  if (flags.state !== undefined && !existsSync(stateRoot)) throw refusal(`there is no folder ${stateRoot}`);
  const inPlace = existsSync(configDir) && realpathSync(configDir) === realpathSync(from);
  const kept = inPlace ? [] : copyTree(from, configDir);
  // The configs that have just come may say statehost.
  const call = { home: findHome(configDir) };

  const ledger = new Ledger(call.home.stateDir);
  try {
    const shared = await eachConfig(
      kept.filter((file) => !names.includes(file.replaceAll('\\', '/').slice(0, -5))),
      () => "kept as it is here, though sr3's differs",
    );
    const results = await eachConfig(names, async (name) => {
      const byHost = join(stateRoot, hostname().split('.', 1)[0] ?? '', name);
      const state = new Sr3State(existsSync(byHost) ? byHost : join(stateRoot, name));
      if (state.isDisabled) new Marks(call.home.stateDir, 'disabled').add(name);
      const config = await Promise.try(() => loadFlowConfig(name, call.home)).catch((error) => {
        throw refusal(`cannot run; mend it, and import again:\n${describe(error)}`);
      });
      const pidFile = state.runningInstance;
      if (pidFile !== undefined)
        throw refusal(`sr3 still runs it, by ${pidFile}; stop it there, and import again`);
      const { lock } = own(call.home.stateDir, name);
      const taken = await takeState(ledger, config, state).finally(() => lock.release());
      const isKept = kept.includes(join(`${name}.conf`));
      return [
        isKept ? 'kept as edited here' : 'ok',
        ...taken,
        ...(state.isDisabled ? ['disabled'] : []),
      ].join('; ');
    });
    return [...shared, ...results];
  } finally {
    ledger.close();
  }
}
