import { createReadStream, globSync, statSync } from 'node:fs';
import { arch, release, type } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Snapshot } from '../../src/contract/views.ts';
import { readSettingsFile } from '../../src/core/config/files.ts';
import { hideSecrets } from '../../src/core/config/secrets.ts';
import { suppliedLogins } from '../../src/core/config/supplied-logins.ts';
import type { Home } from '../../src/core/home.ts';

const TAIL_BYTES = 2 ** 20;
// A shorter one, blotted out wherever it occurs, could be guessed from the holes.
const SECRET_LENGTH_MIN = 4;
const SECRETS = /:\/\/[^\s:/]*:(\S+)@|(?:token|secret|password|credentials|\bbt)=([^\s,]+)/gi;

async function tailOf(file: string): Promise<string> {
  const start = Math.max(0, statSync(file).size - TAIL_BYTES);
  const tail = await text(createReadStream(file, { start }));
  // Half of a line could hold half of a secret.
  return start > 0 ? tail.slice(tail.indexOf('\n') + 1) : tail;
}

/** What an administrator needs in order to help: the state, the configs and the end of each log. */
export async function exportLog({ configDir, stateDir }: Home, now: Snapshot): Promise<string> {
  const configs = globSync(['*.{conf,inc}', '*/*.{conf,inc}'], { cwd: configDir }).sort();
  const read = (name: string): string => readSettingsFile(join(configDir, name));
  // Comments and variables are where people keep secrets that no pattern would find.
  const bare = (name: string): string =>
    read(name)
      .replaceAll(/(^|(?<!subtopic|flatten)[ \t])#.*/gim, '')
      .replaceAll(/^(\s*declare\s.*?=).*/gim, '$1***')
      .replaceAll(/\n\s*\n/g, '\n');
  const logs = globSync('log/*.log', { cwd: stateDir }).map(async (name) => [
    name,
    await tailOf(join(stateDir, name)),
  ]);
  const { overall, settings, folders, problems, traffic } = now;
  const sections = [
    [
      'Pitcher',
      `${now.version}, Node ${process.version}, ${type()} ${release()} ${arch()}, ${new Date().toISOString()}`,
    ],
    ['state', JSON.stringify({ overall, settings, folders, problems, traffic }, undefined, 2)],
    ...configs.filter((name) => name !== 'credentials.conf').map((name) => [name, bare(name)]),
    ...(await Promise.all(logs)),
  ];
  const report = hideSecrets(sections.map(([title, body]) => `===== ${title}\n${body?.trim()}\n`).join('\n'));
  const secrets = [...suppliedLogins(), ...configs.map(read)]
    .join('\n')
    .matchAll(SECRETS)
    .map(([, password, token]) => password ?? token ?? '');
  return secrets
    .filter((secret) => secret.length >= SECRET_LENGTH_MIN && secret !== 'anonymous')
    .reduce((safe, secret) => safe.replaceAll(secret, '***'), report);
}
