import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Preview } from '../../src/contract/views.ts';
import type { FlowConfig } from '../../src/core/config/flow-config.ts';
import { isTemporaryName } from '../../src/core/gather/temporary-names.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { originOf } from '../../src/core/link/socket.ts';
import { formatTime } from '../../src/core/message/time.ts';
import { Placer } from '../../src/core/placement/place.ts';
import { entryOf } from './catalogue.ts';

const SAMPLES_MAX = 2000;
const FOLDERS_MAX = 200;
const SHOWN_MAX = 200;

export const NO_PREVIEW: Preview = { total: 0, matched: 0, files: [], sampleTaken: undefined };

/** The files nearest the top of a folder. */
async function filesIn(root: string, inflight: string | undefined): Promise<string[]> {
  const [files, folders]: [string[], string[]] = [[], ['']];
  for (const below of folders) {
    for (const found of await readdir(join(root, below), { withFileTypes: true }).catch(() => [])) {
      if (isTemporaryName(found.name, inflight)) continue;
      if (found.isDirectory() && folders.length < FOLDERS_MAX) folders.push(`${below}${found.name}/`);
      if (found.isFile() && files.push(below + found.name) === SAMPLES_MAX) return files;
    }
  }
  return files;
}

/** Tries a config's real rules on the files in its folder or, if it receives, on those that came lately. */
export async function previewOf(config: FlowConfig, ledger: Ledger, sample: string): Promise<Preview> {
  const {
    direction,
    folders: [folder = ''],
    broker,
  } = entryOf(config);
  if (!broker) return NO_PREVIEW;
  const lately = `SELECT DISTINCT rel_path AS path FROM (SELECT rel_path FROM arrivals ORDER BY number DESC LIMIT ${SAMPLES_MAX})`;
  const paths =
    direction === 'send'
      ? await filesIn(folder, config.options.inflight)
      : ledger.all<{ path: string }>(lately).map(({ path }) => path);
  const baseUrl =
    direction === 'send' ? (config.options.post_baseUrl ?? broker.label) : `${originOf(broker)}/`;
  const placer = new Placer(config);
  const takes = (relPath: string): boolean => {
    try {
      return placer.place({ pubTime: formatTime(Date.now() * 1000), baseUrl, relPath }, '') !== undefined;
    } catch {
      return false;
    }
  };
  const files = paths.map((relPath) => ({ relPath, taken: takes(relPath) }));
  return {
    total: files.length,
    matched: files.filter(({ taken }) => taken).length,
    files: files.slice(0, SHOWN_MAX),
    sampleTaken: sample.trim() === '' ? undefined : takes(sample.trim()),
  };
}
