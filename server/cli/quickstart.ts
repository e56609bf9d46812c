import { hash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join, resolve } from 'node:path';
import { DEFAULT_PUMP_PORT, parseAddress } from '../../src/core/config/broker-url.ts';
import { readLines, splitOption, splitWords } from '../../src/core/config/lines.ts';
import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import { refusal } from '../../src/core/errors.ts';
import type { Home } from '../../src/core/home.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { linkMaker } from '../pump/address.ts';
import { Users } from '../pump/users.ts';
import type { Invocation } from './invocation.ts';
import { server } from './server.ts';

const USER = 'local';

/** Writes ordinary configs for a pump, a watch and a subscriber, and runs them. */
export async function quickstart(call: Invocation, dir: string): Promise<void> {
  const { configDir } = call.home;
  const [outbox, inbox] = [resolve(dir, 'outbox'), resolve(dir, 'inbox')];
  if (/["\r\n]|\$[{\w]/.test(outbox))
    throw refusal('a config cannot name a folder with a quote, a line break or a variable in it');
  for (const folder of [configDir, outbox, inbox]) mkdirSync(folder, { recursive: true });
  const pumpFile = join(configDir, 'pump.conf');
  if (!existsSync(pumpFile)) {
    writeFileSync(
      pumpFile,
      `# Loopback only. Any other address is served with TLS.\nlisten 127.0.0.1:${await freePort()}\n`,
    );
  }

  // A second folder gets configs of its own.
  const pathLine = `path "${outbox}"`;
  const first = join(configDir, 'watch', 'quickstart.conf');
  const isTaken = existsSync(first) && !namesFolder(first, outbox);
  const name = isTaken ? `quickstart-${hash('sha256', outbox).slice(0, 8)}` : 'quickstart';
  await server(call, {
    list: () => [`subscribe/${name}`, `watch/${name}`],
    withPump: true,
    prepare: async () => {
      const link = await localLink(call.home);
      writeConfig(join(configDir, 'watch', `${name}.conf`), link, [
        `post_broker ${link}`,
        pathLine,
        'post_on_start on',
      ]);
      writeConfig(join(configDir, 'subscribe', `${name}.conf`), link, [
        `broker ${link}`,
        `directory "${inbox}"`,
        'mirror on',
      ]);
    },
    greeting: `copy files into ${outbox} and they arrive in ${join(inbox, USER)} (configs: ${configDir})`,
  });
}

function namesFolder(file: string, folder: string): boolean {
  return (readLines(file) ?? []).some(({ text }) => splitWords(splitOption(text)[1]).join(' ') === folder);
}

async function freePort(): Promise<number> {
  const probe = createServer();
  const isFree = await once(probe.listen(DEFAULT_PUMP_PORT, '127.0.0.1'), 'listening').then(
    Boolean,
    () => false,
  );
  await new Promise((closed) => probe.close(closed));
  return isFree ? DEFAULT_PUMP_PORT : 0;
}

/** Puts a working login into credentials.conf, and returns its link without the secret. */
async function localLink({ configDir, stateDir }: Home): Promise<string> {
  const ledger = new Ledger(stateDir);
  try {
    const users = new Users(ledger);
    const makeLink = await linkMaker(loadPumpConfig(configDir, stateDir), ledger);
    const file = join(configDir, 'credentials.conf');
    const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
    const secrets = lines.flatMap((line) =>
      line.startsWith(`pitcher://${USER}:`) ? (parseAddress(line.trim()).secret ?? []) : [],
    );
    const valid = secrets.find((secret) => users.check(USER, secret));
    const link = makeLink(USER, valid ?? (users.find(USER) ? users.rotate(USER) : users.add(USER, 'source')));
    if (!lines.some((line) => line.trim() === link)) {
      // The first entry that fits is the one used.
      writeFileSync(file, [link, ...(lines.length > 0 ? lines : [''])].join('\n'), { mode: 0o600 });
      chmodSync(file, 0o600);
    }
    return link.replace(/:\w+@/, '@');
  } finally {
    ledger.close();
  }
}

/** A config that exists keeps its user's edits; only its link follows the pump. */
function writeConfig(file: string, link: string, lines: readonly string[]): void {
  mkdirSync(dirname(file), { recursive: true });
  const text = existsSync(file) ? readFileSync(file, 'utf8') : `${lines.join('\n')}\n`;
  writeFileSync(file, text.replace(new RegExp(`pitcher://${USER}@\\S+`), link));
}
