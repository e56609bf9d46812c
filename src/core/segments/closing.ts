import { addAbortListener, setMaxListeners } from 'node:events';
import type { Target } from '../disk/change.ts';
import { Failure } from '../errors.ts';
import type { Turn } from '../flow/lanes.ts';
import type { Effect } from '../flow/receiver.ts';
import type { Task } from '../flow/task.ts';
import { wrongChecksum } from '../flow/verify.ts';
import { CODE } from '../link/protocol.ts';
import { digestAlgorithm } from '../message/identity.ts';
import type { Assembly, Workshop } from './assembly.ts';
import { closingIdentity } from './checksum.ts';
import { countOf } from './geometry.ts';
import { sideBySide } from './side-by-side.ts';

export const IN_PIECES: Effect = { outcome: 'delivered', stamp: undefined, inPieces: true };

/** Its code makes a sender offer its segments again. */
export function lacking(what: string): Failure {
  return new Failure('retry', `${what} cannot be had from the pump; a re-post brings only what is missing`, {
    code: CODE.sendBytes,
  });
}

/** Whether the announcement's own URL has all of the file. */
export function offersWhole({ message, isPushed }: Task): boolean {
  return message.segment === undefined && !isPushed;
}

/** One try at completing a file, on the announcement that closes its segments. */
export class Closing {
  readonly #shop: Workshop;
  readonly #assembly: Assembly;
  readonly #task: Task;
  readonly #turn: Turn;
  readonly #signal: AbortSignal;

  constructor(shop: Workshop, assembly: Assembly, task: Task, turn: Turn, signal: AbortSignal) {
    this.#shop = shop;
    this.#assembly = assembly;
    this.#task = task;
    this.#turn = turn;
    this.#signal = AbortSignal.any([signal, assembly.signal]);
    setMaxListeners(0, this.#signal);
  }

  /** Waits until each segment that was announced before it has had a try. */
  async catchUp(): Promise<void> {
    const assembly = this.#assembly;
    let changed = Promise.withResolvers<void>();
    using _ = addAbortListener(this.#signal, () => changed.resolve());
    assembly.onBytes = () => this.#turn.progress++;
    assembly.onTried = () => changed.resolve();
    await this.#shop.context.ledger.commit(() => {});
    while (!this.#signal.aborted && assembly.offers.hasFresh) {
      await changed.promise;
      this.#turn.progress++;
      changed = Promise.withResolvers();
    }
    this.#signal.throwIfAborted();
  }

  /** Resolves with nothing if there are no segments to go by. Call it while the assembly is sealed. */
  async complete(target: Target): Promise<Effect | undefined> {
    const { context, records } = this.#shop;
    const { row, workpiece } = this.#assembly;
    const { number, plan } = row;
    const count = countOf(plan);
    this.#signal.throwIfAborted();
    if (!plan.keeping || (await workpiece.isLost())) return undefined;
    const tally = records.tally(number);
    const canFetch = plan.keeping !== 'pieces' && offersWhole(this.#task);
    if (tally.count < count && !canFetch) throw lacking(`${count - tally.count} of its ${count} segments`);
    if (plan.keeping === 'pieces') return this.#isSound() ? IN_PIECES : this.#spoil();
    // A date in `directory`, or a plug-in, may give the file another path than its segments had.
    const isHere = tally.inBase === count && target.path === plan.target.path;
    if (isHere && (await workpiece.isBaseIntact()) && this.#isSound())
      return { outcome: 'already held', stamp: await workpiece.commit(target, 'keep') };

    await workpiece.make();
    await this.#fillIn();
    if (!this.#isSound()) {
      // What an earlier posting left has no checksum but the file's to vouch for it.
      await context.ledger.commit(() => records.forgetUnannounced(number));
      await this.#fillIn();
      if (!this.#isSound()) return this.#spoil();
    }
    this.#turn.onCancel = undefined;
    return { outcome: 'delivered', stamp: await workpiece.commit(target, 'file') };
  }

  async #fillIn(): Promise<void> {
    const { context, records } = this.#shop;
    const { row, workpiece } = this.#assembly;
    const { number, plan } = row;
    let missing = 0;
    await sideBySide(countOf(plan), async (position) => {
      this.#signal.throwIfAborted();
      const { run } = workpiece;
      const known = records.segment(number, position);
      const isSecure = known && (await workpiece.secure(known));
      this.#turn.progress++;
      if (isSecure) return;
      if (known) await context.ledger.commit(() => records.removeSegment(number, position));
      if (!offersWhole(this.#task)) {
        missing++;
        return;
      }
      const digest = await this.#assembly.fetch(this.#task, position, this.#signal);
      await context.ledger.commit(() =>
        records.setSegment(number, { position, digest, inBase: 0, announced: 0, run }),
      );
    });
    if (missing > 0) throw lacking(`${missing} of its ${countOf(plan)} segments`);
  }

  #isSound(): boolean {
    const { number, plan } = this.#assembly.row;
    const { value } = closingIdentity(this.#shop.records.segments(number), plan.segmentSize);
    return value === this.#task.message.identity?.value;
  }

  async #spoil(): Promise<never> {
    const { context, records } = this.#shop;
    await context.ledger.commit(() => records.clear(this.#assembly.row.number));
    throw wrongChecksum(digestAlgorithm(this.#task.message.identity));
  }
}
