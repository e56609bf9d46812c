import { freePort } from '../test/support/ports.js';
import { runPitcher, startPitcher, writeConfig } from './pitcher.ts';
import type { Rig } from './rig.ts';
import type { Running } from './side.ts';

export interface BenchPump extends Running {
  readonly home: string;
  readonly port: number;
  /** Adds a user, and gives their link. */
  link(user: string, role: 'source' | 'subscriber' | 'feeder'): Promise<string>;
}

/** A pump on its embedded bus. `lines` are added to its pump.conf. */
export async function startBenchPump(rig: Rig, name: string, ...lines: string[]): Promise<BenchPump> {
  const home = rig.folder();
  const port: number = await freePort();
  writeConfig(home, 'pump', [`name ${name}`, `listen 127.0.0.1:${port}`, ...lines].join('\n'));
  const running = await startPitcher(home, ['--server']);
  return {
    ...running,
    home,
    port,
    link: (user, role) => runPitcher(home, ['user', 'add', user, '--role', role]),
  };
}
