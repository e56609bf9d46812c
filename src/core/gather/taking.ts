import type { FlowContext } from '../flow/context.ts';
import type { Pipeline } from '../flow/pipeline.ts';
import type { Task } from '../flow/task.ts';

/** Has the pipeline take a task, and commits its `record` even if it is filtered out or left to be retried. */
export async function takeAndRecord(
  { ledger }: FlowContext,
  pipeline: Pick<Pipeline, 'take'>,
  task: Task,
): Promise<void> {
  let isRecorded = false;
  const record = (): void => {
    isRecorded = true;
    task.record?.();
  };
  await pipeline.take({ ...task, record });
  if (!isRecorded) await ledger.commit(record);
}
