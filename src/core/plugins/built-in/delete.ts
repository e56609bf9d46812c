import { rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Confinement, realLocation } from '../../disk/confinement.ts';
import { isSameState } from '../../disk/entry.ts';
import { describe } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import { carriesData, type Task } from '../../flow/task.ts';
import { digestAlgorithm } from '../../message/identity.ts';
import { parseTime } from '../../message/time.ts';
import type { BuiltIn } from './built-in.ts';
import { localOriginal } from './original.ts';

/** `delete_source` and `delete_destination`. A file goes only once its outcome is durable. */
export function deleteAfterWork(context: FlowContext): BuiltIn {
  const { config, log } = context;
  const { delete_source, delete_destination } = config.options;
  return {
    async recorded(task, { path }, outcome) {
      if (!['delivered', 'already held', 'passed on'].includes(outcome) || !carriesData(task.message)) return;
      const keep = (which: string) => (error: unknown) =>
        log.warn(`not deleting the ${which} of ${task.message.relPath}: ${describe(error)}`);
      if (delete_source) await deleteOriginal(context, task, path).catch(keep('source'));
      if (delete_destination) await rm(path, { force: true }).catch(keep('copy'));
    },
  };
}

async function deleteOriginal({ config, disk }: FlowContext, task: Task, copy: string): Promise<void> {
  const { message, localPath } = task;
  const original = localPath ? { root: dirname(localPath), path: localPath } : localOriginal(config, message);
  if (!original) throw new Error('it is not a local file below baseDir');
  const { root, path } = original;
  const real = new Confinement().resolve(root, path);
  const before = await disk.inspect(path);
  if (!before) return;
  const isCopyHere = config.component !== 'sender' || /^file:/i.test(config.options.sendTo ?? '');
  if (isCopyHere && copy !== '' && realLocation(copy) === real) throw new Error('it is the only copy');

  // The source may have written a new version since the one that was announced.
  const algorithm = digestAlgorithm(message.identity);
  const isAnnounced = algorithm
    ? (await disk.hash({ root, path, algorithm })).digest === message.identity?.value
    : (message.size ?? before.size) === before.size && before.mtime <= parseTime(message.pubTime) + 1;
  const after = await disk.inspect(path);
  if (!isAnnounced || !after || !isSameState(before, after))
    throw new Error('it has changed since it was announced');
  await rm(path, { force: true });
}
