import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import envPaths from 'env-paths';
import { keepsStateByHost } from './config/statehost.ts';

/** Where a node finds its configs and keeps its state. */
export interface Home {
  readonly configDir: string;
  readonly stateDir: string;
}

export function findHome(configDir?: string): Home {
  const root = process.env['PITCHER_HOME'];
  const usual = envPaths('pitcher', { suffix: '' });
  const configs = resolve(configDir ?? (root ? join(root, 'config') : usual.config));
  const state = resolve(root ? join(root, 'state') : usual.data);
  return {
    configDir: configs,
    stateDir: keepsStateByHost(configs) ? join(state, 'hosts', hostname()) : state,
  };
}
