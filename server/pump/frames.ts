import { z } from 'zod';
import type { ClientFrame } from '../../src/core/link/protocol.ts';
import { MAX_REPORT_TEXT, type ReportBatch, type ReportEvent } from '../../src/core/tracking/report.ts';

const MAX_HOPS = 64;

const name = z.string().min(1).max(255);
const names = z.array(z.string().max(255)).max(MAX_HOPS);
const bindings = z.array(z.object({ exchange: name, pattern: name })).max(1000);
const milliseconds = z
  .number()
  .min(0)
  .max(2 ** 50);

// Checked by hand, since there is one for every file.
function isEvent(event: unknown): boolean {
  if (!Array.isArray(event) || event.length !== 5) return false;
  const [id, relPath, code, time, text] = event as unknown[];
  const isText =
    typeof id === 'string' &&
    typeof relPath === 'string' &&
    typeof text === 'string' &&
    text.length <= MAX_REPORT_TEXT;
  return (
    isText &&
    Number.isInteger(code) &&
    Math.abs(Number(code)) < 1000 &&
    Number.isInteger(time) &&
    Math.abs(Number(time)) < 8e15
  );
}

export const batchSchema: z.ZodType<ReportBatch> = z.object({
  origin: z.string().max(1024),
  route: names,
  back: z.array(z.string().regex(/^[\w.-]{0,200}$/)).max(MAX_HOPS),
  leg: names,
  node: name,
  user: name,
  owed: z
    .array(z.object({ key: name, user: name, node: name, state: z.enum(['up', 'stopped', 'dropped']) }))
    .optional(),
  deadman: milliseconds.optional(),
  events: z.custom<ReportEvent[]>((events) => Array.isArray(events) && events.every(isEvent)),
});

export const frameSchema: z.ZodType<ClientFrame> = z.discriminatedUnion('type', [
  z.object({ type: z.literal('ack'), tags: z.array(z.number()) }),
  // A batch that cannot be read is left out, since refusing it would stop all the reports behind it.
  z.object({
    type: z.literal('report'),
    batches: z
      .array(z.unknown())
      .transform((batches) => batches.flatMap((batch) => batchSchema.safeParse(batch).data ?? [])),
  }),
  z.object({ type: z.literal('collect'), mailbox: name, marker: z.uuid() }),
  z.object({
    type: z.literal('subscribe'),
    node: name.optional(),
    discard: z.boolean().optional(),
    subscription: z.object({
      queue: name,
      bindings,
      expireMs: milliseconds,
      messageTtlMs: milliseconds,
      durable: z.boolean(),
      declare: z.boolean(),
      bind: z.boolean(),
      formerQueues: z.array(name).max(100),
      formerBindings: bindings,
    }),
  }),
]);
