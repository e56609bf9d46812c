import type { FlowContext } from '../../flow/context.ts';
import { Note } from '../../ledger/flows.ts';
import type { WatchedRecords } from '../../ledger/watched.ts';
import type { Scanner } from './scan.ts';

export interface Stock {
  readonly root: string;
  readonly records: WatchedRecords;
  readonly scanner: Scanner;
  /** When this run began. Whatever has changed since is news. */
  readonly startedAt: number;
  readonly isChanging: (path: string) => boolean;
}

/** Deals with what is there before a watch first runs: leaves it to be sent with `post_on_start`, else notes it. */
export async function takeStock(context: FlowContext, stock: Stock): Promise<void> {
  const { config, disk, ledger, id, stopping } = context;
  const { root, records, scanner, startedAt, isChanging } = stock;
  const note = new Note<number | 'done'>(ledger, id, `stock of ${root}`);
  const since = note.read() ?? startedAt;
  if (config.options.post_on_start) await ledger.commit(() => records.forgetUnsent(root));
  else if (since !== 'done') {
    // A stock-taking that is cut short goes on from the same moment.
    await note.save(since);
    for await (const slice of scanner.differences(root)) {
      const old = slice.filter(({ path, entry }) => entry && entry.ctime < since && !isChanging(path));
      if (old.length === 0) continue;
      const open = await disk.openForWriting(old.map(({ path }) => path));
      await ledger.commit(() => {
        for (const { path, entry } of old) if (entry && !open.has(path)) records.set(path, entry, null);
      });
    }
  }
  if (since !== 'done' && !stopping.aborted) await note.save('done');
}
