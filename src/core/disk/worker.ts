import { parentPort } from 'node:worker_threads';
import { asFailure, type Policy, systemCode } from '../errors.ts';
import type { Change } from './change.ts';
import { commitChanges } from './committing.ts';
import { Confinement } from './confinement.ts';
import { openForWriting } from './open-writers.ts';
import { hashRange, type RangeRequest } from './ranges.ts';
import { hashLarge, type HashRequest, hashSmall, inspect, type Place, readSmall } from './reading.ts';

function each<Item, Value>(
  items: Item[],
  run: (item: Item, within: Confinement) => Value,
): PromiseSettledResult<Value>[] {
  const confinement = new Confinement();
  return items.map((item) => {
    try {
      return { status: 'fulfilled', value: run(item, confinement) };
    } catch (reason) {
      return { status: 'rejected', reason };
    }
  });
}

const operations = {
  inspect: (paths: string[]) => each(paths, inspect),
  readSmall: (places: Place[]) => each(places, readSmall),
  hashSmall: (requests: HashRequest[]) => each(requests, hashSmall),
  hashLarge: (requests: HashRequest[]) =>
    Promise.allSettled(requests.map((request) => hashLarge(request, new Confinement()))),
  hashRange: (requests: RangeRequest[]) => each(requests, hashRange),
  commit: (changes: Change[]) => commitChanges(changes),
  openForWriting: (lists: (readonly string[])[]) => each(lists, openForWriting),
};

export type Operation = keyof typeof operations;
export type ItemOf<Name extends Operation> = Parameters<(typeof operations)[Name]>[0][number];
export type ValueOf<Name extends Operation> = Extract<
  Awaited<ReturnType<(typeof operations)[Name]>>[number],
  { status: 'fulfilled' }
>['value'];

export interface Request {
  readonly id: number;
  readonly operation: Operation;
  readonly items: unknown[];
}

export interface Reply {
  readonly id: number;
  readonly values: unknown[];
  readonly failures: { index: number; policy: Policy; message: string; code: number | undefined }[];
}

async function answer({ id, operation, items }: Request): Promise<void> {
  const results = await operations[operation](items as never[]);
  const reply: Reply = { id, values: [], failures: [] };
  results.forEach((result, index) => {
    reply.values.push(result.status === 'fulfilled' ? result.value : undefined);
    if (result.status === 'fulfilled') return;
    const { policy, message, code } = asFailure(result.reason);
    reply.failures.push({
      index,
      policy,
      message,
      code: systemCode(result.reason) === 'ENOENT' ? 404 : code,
    });
  });
  parentPort?.postMessage(reply);
}

parentPort?.on('message', (request: Request) => void answer(request));
