import { join, resolve } from 'node:path';
import envPaths from 'env-paths';

/** Where a node finds its configs and keeps its state. */
export interface Home {
  readonly configDir: string;
  readonly stateDir: string;
}

export function findHome(configDir?: string): Home {
  const root = process.env['PITCHER_HOME'];
  const usual = envPaths('pitcher', { suffix: '' });
  return {
    configDir: resolve(configDir ?? (root ? join(root, 'config') : usual.config)),
    stateDir: resolve(root ? join(root, 'state') : usual.data),
  };
}
