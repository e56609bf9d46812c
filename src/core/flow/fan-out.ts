import { hash } from 'node:crypto';
import { parse, relative, resolve, sep } from 'node:path';
import type { Output } from '../config/flow-config.ts';
import { isWithin } from '../disk/confinement.ts';
import { type Failure, gravest, refusal } from '../errors.ts';
import type { Announcement } from '../message/announcement.ts';
import { expandSetting } from '../placement/place.ts';
import type { Announcer } from './announcer.ts';
import type { FlowContext } from './context.ts';
import type { Lane } from './outbox-rows.ts';
import { type OpenBus, Outbox } from './outbox.ts';

type Route = readonly [Output, OpenBus];

/** Announces on each route. Each has rows of its own, so a broker that is down holds up no other. */
export function announcerOn(context: FlowContext, routes: readonly Route[]): Announcer {
  const laneOf = ({ broker, ...rest }: Output): Lane =>
    routes.length === 1
      ? 'announcements'
      : `announcements ${hash('sha1', broker.label + JSON.stringify(rest))}`;
  adoptRows(
    context,
    routes.map(([output]) => laneOf(output)),
  );
  const outboxes = routes.map(
    ([output, open], index) =>
      [output, new Outbox(context, output, open, laneOf(output), index === 0)] as const,
  );
  const [first] = outboxes;
  return first && outboxes.length === 1 ? first[1] : new FanOut(context, outboxes);
}

/** What waited for a route that has left the config goes to all that are there now. */
function adoptRows({ ledger, id }: FlowContext, lanes: readonly Lane[]): void {
  const orphans = `flow = ?1 AND lane GLOB 'announcements*' AND lane NOT IN (SELECT value FROM json_each(?2))`;
  const values = [id, JSON.stringify(lanes)] as const;
  if (!ledger.get(`SELECT 1 FROM outbox WHERE ${orphans}`, ...values)) return;
  ledger.transaction(() => {
    ledger.run(
      `INSERT INTO outbox SELECT NULL, flow, current.value, count, items FROM outbox, json_each(?2) AS current
       WHERE ${orphans} ORDER BY outbox.id`,
      ...values,
    );
    ledger.run(`DELETE FROM outbox WHERE ${orphans}`, ...values);
  });
}

class FanOut implements Announcer {
  readonly firstAttempt: Promise<Failure | undefined>;
  readonly #context: FlowContext;
  readonly #outboxes: readonly (readonly [Output, Outbox])[];

  constructor(context: FlowContext, outboxes: readonly (readonly [Output, Outbox])[]) {
    this.#context = context;
    this.#outboxes = outboxes;
    this.firstAttempt = Promise.all(outboxes.map(([, outbox]) => outbox.firstAttempt)).then(gravest);
  }

  get failure(): Failure | undefined {
    return gravest(this.#outboxes.map(([, outbox]) => outbox.failure));
  }

  add(message: Announcement, localPath: string | undefined): void {
    for (const [{ served }, outbox] of this.#outboxes)
      outbox.add(served ? this.#servedAt(served, message, localPath) : message);
  }

  isDrained(): boolean {
    return this.#outboxes.every(([, outbox]) => outbox.isDrained());
  }

  stuck(): undefined {
    return undefined;
  }

  async stop(): Promise<void> {
    await Promise.all(this.#outboxes.map(([, outbox]) => outbox.stop()));
  }

  #servedAt(served: NonNullable<Output['served']>, message: Announcement, localPath?: string): Announcement {
    const { config } = this.#context;
    const baseUrl = served.baseUrl === undefined ? message.baseUrl : expandSetting(config, served.baseUrl);
    if (!localPath || served.baseDir === config.options.post_baseDir) return { ...message, baseUrl };
    const base = resolve(
      served.baseDir === undefined ? parse(localPath).root : expandSetting(config, served.baseDir),
    );
    if (!isWithin(base, localPath)) throw refusal(`it is not below post_baseDir ${base}`);
    return { ...message, baseUrl, relPath: relative(base, localPath).replaceAll(sep, '/') };
  }
}
