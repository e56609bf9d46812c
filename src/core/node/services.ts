import { Disk } from '../disk/disk.ts';
import type { Services } from '../flow/context.ts';
import { Ledger } from '../ledger/ledger.ts';
import { LogBook, type LogSettings, type LogTargets } from '../log.ts';

export function openServices(stateDir: string, settings: LogSettings, targets: LogTargets): Services {
  const ledger = new Ledger(stateDir);
  return { stateDir, ledger, disk: new Disk(), logs: new LogBook(settings, targets) };
}

export async function closeServices({ disk, ledger, logs }: Services): Promise<void> {
  await disk.close();
  ledger.close();
  await logs.close();
}
