import { join, relative, sep } from 'node:path';
import type { FlowConfig, Output } from '../../src/core/config/flow-config.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { asFailure, refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import { type OpenBus, Outbox } from '../../src/core/flow/outbox.ts';
import type { Pipeline, Stages } from '../../src/core/flow/pipeline.ts';
import type { Received } from '../../src/core/flow/receiver.ts';
import { carriesData, type Outcome, type Task } from '../../src/core/flow/task.ts';
import { CODE, type Receipt } from '../../src/core/link/protocol.ts';
import type { Announcement } from '../../src/core/message/announcement.ts';
import { decode, encode } from '../../src/core/message/codec.ts';
import { pumpOf, scopeOf } from '../../src/core/message/scope.ts';
import { isPart } from '../../src/core/message/segment.ts';
import { type Placement, Placer } from '../../src/core/placement/place.ts';
import type { Assembler } from '../../src/core/segments/assembler.ts';
import { REPORT, type Reporter, reportReceipt, viaOf } from '../../src/core/tracking/report.ts';
import type { Transport } from '../../src/core/transport/transport.ts';
import type { Accounts } from './accounts.ts';
import { type Allowances, OverQuota } from './allowance.ts';
import { userAddress } from './exchanges.ts';
import { GuardedReceiver } from './guarded-receiver.ts';
import type { Holdings } from './holdings.ts';
import { PullQueues } from './pull-queues.ts';
import { checkPull, type Pulls } from './pulls.ts';
import { SegmentKeeper } from './segment-keeper.ts';
import { SegmentStore } from './segment-store.ts';
import type { Shelves } from './shelves.ts';
import type { Spool } from './spool.ts';
import type { User } from './users.ts';

const PLACERS_KEPT = 1000;
const CODE_OF: Readonly<Record<Outcome, number>> = {
  delivered: CODE.stored,
  'passed on': CODE.stored,
  'already held': CODE.alreadyHeld,
  duplicate: CODE.alreadyHeld,
  superseded: CODE.superseded,
  'filtered out': CODE.notFound,
};

export interface IntakeParts {
  readonly config: PumpConfig;
  readonly output: Output;
  readonly openBus: OpenBus;
  readonly pulls: Pulls;
  readonly accounts: Accounts;
  readonly holdings: Holdings;
  readonly spool: Spool;
  readonly shelves: Shelves;
  readonly allowances: Allowances;
  /** Whether this node is the whole pump. */
  readonly isAlone: () => boolean;
}

/** Who offers a file, and where they want its reports. */
export interface Sender {
  readonly user: User;
  readonly mailbox: string | undefined;
}

/**
 * The pump's way in: an ordinary pipeline, fed by offers and upstream pumps. Each task's exchange is
 * `xs_<user>` or the upstream's address, which says where it may be pulled from.
 */
export class Intake {
  readonly stages: Stages;
  readonly segments: Assembler;
  readonly store: SegmentStore;
  readonly takenElsewhere: GuardedReceiver['takenElsewhere'];
  readonly #context: FlowContext;
  readonly #parts: IntakeParts;
  readonly #keeper: SegmentKeeper;
  readonly #placers = new Map<string, Placer>();
  readonly #reporter: Reporter = { report: (...outcome) => this.#turnDown(...outcome) };
  #pullQueues: PullQueues | undefined;

  constructor(context: FlowContext, parts: IntakeParts) {
    const { output, openBus } = parts;
    this.#context = context;
    this.#parts = parts;
    const announcer = new Outbox(context, output, openBus);
    this.#keeper = new SegmentKeeper(context, parts, announcer);
    const receiver = new GuardedReceiver(context, parts, this.#reporter, this.#keeper);
    this.takenElsewhere = (message) => receiver.takenElsewhere(message);
    this.segments = receiver.segments;
    this.store = new SegmentStore(parts, receiver.segments);
    this.stages = {
      place: (message) => this.#place(message),
      receiver,
      announcer,
      reporter: this.#reporter,
      accepted: (...outcome) => this.#accept(...outcome),
    };
  }

  /** Takes up the pulls that an earlier run promised. */
  resumePulls(pipeline: Pipeline): PullQueues {
    return (this.#pullQueues ??= new PullQueues(this.#context, pipeline, this.#reporter));
  }

  /** Takes one file. With no `transport` the pump pulls it later, and the receipt is only a promise to. */
  async offer(
    pipeline: Pipeline,
    { user, mailbox }: Sender,
    body: string,
    transport: Transport | undefined,
  ): Promise<Receipt> {
    const exchange = `xs_${user.name}`;
    let name = 'an offer';
    try {
      const offered = decode({ exchange, topic: '', contentType: 'application/json', body });
      name = offered.relPath;
      const message = this.#stamp(
        speaksForOthers(user, offered) ? offered : this.#claim(offered, user),
        userAddress(user.name, mailbox),
      );
      if (this.#hasComeRound(message)) return await this.#dropFromRing(message);
      const placement = this.#place(message);
      // What could not be announced again must not be stored.
      encode({ ...message, relPath: placement.postRelPath }, this.#parts.output);
      const allowance = this.#parts.allowances.grant(exchange, user.name, user);
      if (carriesData(message)) allowance.check(message.size);
      if (!transport) checkPull(user, message);
      const task = { message, exchange, transport, isPushed: transport !== undefined };
      if (isPart(message)) return { code: CODE_OF[await this.segments.take(task, () => placement)] };
      if (transport) return { code: CODE_OF[await pipeline.attempt(task)] };
      await this.resumePulls(pipeline).add({ path: placement.path, message, exchange });
      return { code: CODE.accepted };
    } catch (error) {
      return this.#receiptFor(error, `${name} from ${user.name}`);
    }
  }

  /** Takes an upstream pump's announcement. Resolves once its outcome, or the duty to retry, is durable. */
  async relay(pipeline: Pipeline, announced: Announcement, address: string): Promise<void> {
    const message = this.#stamp(announced, address);
    if (this.#hasComeRound(message)) await this.#dropFromRing(message);
    else await pipeline.take({ message, exchange: address });
  }

  #receiptFor(error: unknown, what: string): Receipt {
    const { activity, conditions, stopping } = this.#context;
    const { policy, message, code } = asFailure(error);
    if (policy === 'refuse') {
      activity.failed(what, `refused: ${message}`);
      return { code: code ?? 403, message };
    }
    if (error instanceof OverQuota) return { code: CODE.diskFull, message };
    if (policy === 'hold') {
      conditions.setForAWhile('storing uploads', 'held', message);
      return { code: CODE.diskFull, message: 'the pump has no room for it yet' };
    }
    if (code === CODE.sendBytes) return { code };
    if (!stopping.aborted) activity.deferred(what, message);
    return code === CODE.wrongBytes ? { code, message } : { code: CODE.tryAgain, message };
  }

  /** The login decides who the source is. */
  #claim(message: Announcement, { name }: User): Announcement {
    const pump = this.#parts.config.name;
    const readers = scopeOf(message)?.readers.map((reader) =>
      pumpOf(reader) ? reader : `${reader}@${pump}`,
    );
    const extra = readers?.length ? { ...message.extra, readers: readers.join() } : message.extra;
    return { ...message, source: name, origin: `${name}@${pump}`, route: [], extra };
  }

  /** Adds this pump to the route, with its address for the hop before. Inline bytes would pass by the pump's checks. */
  #stamp(message: Announcement, address: string): Announcement {
    const route = [...(message.route ?? []), this.#parts.config.name];
    return {
      ...message,
      route,
      content: undefined,
      extra: { ...message.extra, via: [...viaOf(message), address] },
    };
  }

  #hasComeRound({ route = [] }: Announcement): boolean {
    return route.indexOf(this.#parts.config.name) < route.length - 1;
  }

  async #dropFromRing(message: Announcement): Promise<Receipt> {
    if (isPart(message)) reportReceipt(this.#reporter, message);
    else this.#turnDown(message, REPORT.alreadyHeld, 'it has crossed this pump already');
    await this.#context.ledger.commit(() => {});
    return { code: CODE.alreadyHeld };
  }

  #turnDown(message: Announcement, code: number, text: string): void {
    // Only a pump that is pulled from keeps segments until it has a receipt.
    if (code === REPORT.receipt && !viaOf(message).at(-1)?.startsWith('upstream.')) return;
    const relPath = [folderOf(message), message.relPath.replace(/^\/+/, '')].filter(Boolean).join('/');
    if (carriesData(message)) this.#parts.accounts.turnedDown(message, relPath, code, text);
  }

  #accept(message: Announcement, { fileOp }: Placement, task: Task, received?: Received): void {
    const { accounts, holdings, shelves } = this.#parts;
    const shelf = shelves.of(message);
    // A rename leaves a newer file at its old path, and that must still be counted.
    const vacated = fileOp?.kind === 'rename' && received?.states.find(([path]) => path === fileOp.from);
    if (vacated) {
      const from = relative(shelves.folderOf(shelf), vacated[0]).replaceAll(sep, '/');
      if (fileOp.directory) holdings.moveFolder(from, message.relPath, shelf);
      else void holdings.remove(from, shelf);
    }
    const plan = message.segment && this.segments.of(task.message)?.row.plan;
    if (carriesData(message))
      accounts.accepted(message, shelf, task.exchange, plan && this.#keeper.firstTakersOf(plan));
    else void holdings.remove(message.relPath, shelf);
  }

  #place(message: Announcement): Placement {
    const folder = folderOf(message);
    const { shelves } = this.#parts;
    const root = shelves.folderOf(shelves.of(message));
    const key = `${root}/${folder}`;
    let placer = this.#placers.get(key);
    if (!placer) {
      const { config } = this.#context;
      const unmatched = { ...config.unmatched, directory: join(root, folder) };
      const options = { ...config.options, post_baseDir: root };
      if (this.#placers.size >= PLACERS_KEPT) this.#placers.clear();
      this.#placers.set(key, (placer = new Placer({ ...config, options, unmatched } satisfies FlowConfig)));
    }
    const placement = placer.place(message, '');
    if (!placement) throw refusal('the pump has no place for it');
    return placement;
  }
}

/** Only a feeder, being another pump, does. */
function speaksForOthers({ role }: User, { origin, route }: Announcement): boolean {
  return role === 'feeder' && origin !== undefined && route !== undefined && route.length > 0;
}

/** At its first pump a file goes into its source's folder, and nothing of the message can leave that. */
function folderOf({ route, source = '' }: Announcement): string {
  return route?.length === 1 ? source : '';
}
