import { hash, randomUUID } from 'node:crypto';
import { basename } from 'node:path';
import type { Audience, Input } from '../../src/contract/requests.ts';
import { pause } from '../../src/core/async/waiting.ts';
import type { FlowConfig } from '../../src/core/config/flow-config.ts';
import { flowConfigFromSettings } from '../../src/core/config/load.ts';
import { describe } from '../../src/core/errors.ts';
import { Activity } from '../../src/core/flow/activity.ts';
import type { Flow } from '../../src/core/flow/flow.ts';
import { PostPass } from '../../src/core/gather/post.ts';
import { Source } from '../../src/core/gather/source.ts';
import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { type Post, POST_COLUMNS } from '../../src/core/ledger/posts.ts';
import type { Node } from '../../src/core/node/node.ts';
import { repost } from '../../src/core/node/posts.ts';
import type { Catalogue } from './catalogue.ts';
import { audienceStatements } from './folder-form.ts';
import { LATEST, WITHDRAWN } from './history.ts';
import { workingAddress } from './logins.ts';
import type { Preferences } from './preferences.ts';

const CHECK_MS = 2000;

/** A flow with no config file, for what is dropped for one pump and audience. */
export interface Lane {
  readonly name: string;
  readonly connection: string;
  readonly audience: Audience;
}

/** Paths that are not all in the ledger yet. */
export interface Drop {
  readonly id: string;
  readonly lane: string;
  readonly paths: readonly string[];
  readonly failure?: { readonly name: string; readonly cause: string } | undefined;
}

/** Sends what is dropped on the window. A drop is durable at once, and outlasts pauses and restarts. */
export class Drops {
  readonly #ledger: Ledger;
  readonly #configDir: string;
  readonly #catalogue: Catalogue;
  readonly #preferences: Preferences;
  readonly #laneNote: Note<readonly Lane[]>;
  readonly #dropNote: Note<readonly Drop[]>;
  #lanes: readonly Lane[];
  #drops: readonly Drop[];
  readonly #resent = new Set<number>();
  #wake = new AbortController();

  constructor(ledger: Ledger, configDir: string, catalogue: Catalogue, preferences: Preferences) {
    this.#ledger = ledger;
    this.#configDir = configDir;
    this.#catalogue = catalogue;
    this.#preferences = preferences;
    this.#laneNote = new Note(ledger, NODE, 'drop lanes');
    this.#dropNote = new Note(ledger, NODE, 'drops');
    this.#lanes = this.#laneNote.read() ?? [];
    this.#drops = this.#dropNote.read() ?? [];
  }

  get lanes(): readonly Lane[] {
    return this.#lanes;
  }

  get pending(): readonly Drop[] {
    return this.#drops;
  }

  async add({ connection, audience, paths }: Input<'send'>): Promise<void> {
    const keyOf = (lane: Pick<Lane, 'connection' | 'audience'>): string =>
      JSON.stringify([lane.connection, lane.audience]);
    const key = keyOf({ connection, audience });
    const name = `post/dropped-${hash('sha256', key + this.#lanes.length).slice(0, 8)}`;
    const known = this.#lanes.find((each) => keyOf(each) === key);
    const lane = known ?? { name, connection, audience };
    this.configOf(lane);
    if (!known) void this.#saveLanes([...this.#lanes, lane]);
    await this.#saveDrops([...this.#drops, { id: randomUUID(), lane: lane.name, paths }]);
  }

  retry(id: string): Promise<void> {
    return this.#setFailure(id, undefined);
  }

  dismiss(id: string): Promise<void> {
    return this.#saveDrops(this.#drops.filter((drop) => drop.id !== id));
  }

  /** What waited for a pump goes to its new address. */
  redirect(from: string, connection: string): Promise<void> {
    return this.#saveLanes(
      this.#lanes.map((lane) => (lane.connection === from ? { ...lane, connection } : lane)),
    );
  }

  configOf({ name, connection, audience }: Lane): FlowConfig {
    const limit = this.#preferences.bytesPerSecond;
    const settings = [
      ['post_broker', workingAddress(this.#catalogue.brokerAt(connection), this.#configDir)],
      // It stays up to collect reports.
      ['sleep', '0'],
      ...(limit > 0 ? [['byteRateMax', String(limit)] as const] : []),
      ...audienceStatements(audience),
    ] as const;
    return flowConfigFromSettings('post', name, settings, { configDir: this.#configDir });
  }

  /** Until the node stops, runs each lane from when it has anything to send or hear. */
  async follow(node: Node): Promise<void> {
    const flows = new Map<string, Flow>();
    const working = new Map<string, Promise<unknown>>();
    const start = (key: string, work: () => Promise<unknown>): void => {
      const warn = (error: unknown): void => node.services.logs.for('drops').warn(describe(error));
      if (!working.has(key))
        working.set(
          key,
          work()
            .catch(warn)
            .finally(() => working.delete(key)),
        );
    };
    while (!node.stopping.aborted) {
      const wake = (this.#wake = new AbortController());
      for (const lane of this.#lanes) {
        const drops = this.#drops.filter((drop) => drop.lane === lane.name && !drop.failure);
        if (!flows.has(lane.name) && drops.length === 0 && this.#unsettled(lane, 'true', 1).length === 0)
          continue;
        try {
          const flow = flows.get(lane.name) ?? (await node.add(this.configOf(lane)));
          flows.set(lane.name, flow);
          for (const drop of drops) start(drop.id, () => this.#post(flow, drop));
          start(lane.name, () => this.#resendEdited(node, flow, lane));
        } catch (error) {
          if (!node.stopping.aborted)
            start(lane.name, () => Promise.all(drops.map((drop) => this.#fail(drop, describe(error)))));
        }
      }
      await pause(CHECK_MS, AbortSignal.any([node.stopping, wake.signal]));
    }
    await Promise.all(working.values());
  }

  /** The drop's id is the posting key, so a pass that is repeated sends nothing twice. */
  async #post({ context, pipeline }: Flow, drop: Drop): Promise<void> {
    const { config, log, stopping } = context;
    if (!config.output) return;
    const activity = new Activity(log, config.options);
    await new PostPass({ ...context, activity }, new Source(context, pipeline, config.output), drop.id).run(
      drop.paths,
    );
    if (stopping.aborted) return;
    if (activity.lastError !== undefined) return this.#fail(drop, activity.lastError);
    const forgetKeys = 'DELETE FROM post_keys WHERE config = ? AND key = ?';
    await Promise.all([
      this.dismiss(drop.id),
      this.#ledger.commit(() => this.#ledger.run(forgetKeys, config.name, drop.id)),
    ]);
  }

  /** Sends anew what was edited while it waited. No watch would notice that. */
  async #resendEdited({ services, stopping }: Node, { context }: Flow, lane: Lane): Promise<void> {
    const edited = this.#unsettled(lane, `state = 'failed' AND ${WITHDRAWN} AND ${LATEST}`).filter(
      ({ number }) => !this.#resent.has(number),
    );
    for (const { number } of edited) this.#resent.add(number);
    if (edited.length > 0) await repost(services, context.config, edited, stopping);
  }

  /** With those that it sent again, which go by numbered slots of its name. */
  #unsettled({ name }: Lane, condition: string, limit = -1): Post[] {
    const sql = `SELECT ${POST_COLUMNS} FROM posts INDEXED BY posts_unsettled WHERE state IS NOT 'delivered'
                 AND flow IN (SELECT id FROM flows WHERE name GLOB ?) AND ${condition} LIMIT ?`;
    return this.#ledger.all(sql, `${name}*`, limit);
  }

  #fail({ id, paths }: Drop, cause: string): Promise<void> {
    const path = paths.find((each) => cause.startsWith(each)) ?? paths[0] ?? '';
    return this.#setFailure(id, { name: basename(path), cause });
  }

  #setFailure(id: string, failure: Drop['failure']): Promise<void> {
    return this.#saveDrops(this.#drops.map((drop) => (drop.id === id ? { ...drop, failure } : drop)));
  }

  #saveLanes(lanes: readonly Lane[]): Promise<void> {
    return this.#laneNote.save((this.#lanes = lanes));
  }

  async #saveDrops(drops: readonly Drop[]): Promise<void> {
    await this.#dropNote.save((this.#drops = drops));
    this.#wake.abort();
  }
}
