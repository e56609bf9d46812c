import { createPrivateKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { existsSync, globSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import type { FlowConfig } from '../config/flow-config.ts';
import { flowConfigFromSettings } from '../config/load.ts';
import { describe, refusal } from '../errors.ts';
import type { Home } from '../home.ts';
import { NODE, Note } from '../ledger/flows.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { type Bundle, bundlePath, publicKeyText, seal } from './bundle.ts';
import { vetLines } from './vetting.ts';

/** A signed bundle on disk, and the config to post it with. */
export interface Publication {
  readonly version: number;
  readonly file: string;
  readonly config: FlowConfig;
}

export function defaultKeyFile({ configDir }: Home): string {
  return join(configDir, 'bundle-signing.key');
}

/** Each bundle is kept in a folder below this, named by its version. */
export function publishedFolder({ stateDir }: Pick<Home, 'stateDir'>): string {
  return join(stateDir, 'published');
}

/** Makes a key unless the file has one, and returns its public half. */
export function ensureKey(file: string): string {
  if (!existsSync(file)) {
    const pem = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, pem, { flag: 'wx', mode: 0o600, flush: true });
  }
  return publicKeyText(readKey(file));
}

export function readKey(file: string): KeyObject {
  if (!existsSync(file)) throw refusal(`there is no key in ${file}; "pitcher config keygen" makes one`);
  try {
    const key = createPrivateKey(readFileSync(file));
    if (key.asymmetricKeyType === 'ed25519') return key;
    throw new Error('it is not an Ed25519 key');
  } catch (error) {
    throw refusal(`cannot use the key in ${file}: ${describe(error)}`);
  }
}

/** The configs in a folder that is laid out like a config folder. */
export function readBundleFiles(folder: string): Bundle['files'] {
  const names = globSync(['*.{conf,inc}', '*/*.{conf,inc}'], { cwd: folder }).sort();
  if (names.length === 0) throw refusal(`${folder} has no configs, such as subscribe/radar.conf`);
  const files = Object.fromEntries(
    names.map((name) => [name.replaceAll(sep, '/'), readFileSync(join(folder, name), 'utf8')]),
  );
  vetLines({ files });
  return files;
}

export function prepare(
  home: Home,
  ledger: Ledger,
  key: KeyObject,
  link: string,
  { to, files }: Omit<Bundle, 'version'>,
): Publication {
  const note = new Note<number>(ledger, NODE, 'latest bundle');
  const version = ledger.transaction(() => {
    const next = Math.max(Date.now(), (note.read() ?? 0) + 1);
    note.write(next);
    return next;
  });
  const path = bundlePath(publicKeyText(key), to);
  const file = join(publishedFolder(home), String(version), path);
  const settings = [['post_broker', link], ...(to.length > 0 ? [['to', to.join()] as const] : [])] as const;
  const config = flowConfigFromSettings('post', `bundle-${basename(path, '.json')}`, settings, home);
  const text = seal({ version, to, files }, key);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text, { flush: true });
  return { version, file, config };
}
