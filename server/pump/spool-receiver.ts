import { refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { Turn } from '../../src/core/flow/lanes.ts';
import { type Received, Receiver, type ReceiverSettings } from '../../src/core/flow/receiver.ts';
import type { Task } from '../../src/core/flow/task.ts';
import type { Placement } from '../../src/core/placement/place.ts';
import { REPORT, type Trail } from '../../src/core/tracking/report.ts';
import { NoRanges, type Transport } from '../../src/core/transport/transport.ts';
import type { Holdings } from './holdings.ts';
import type { Shelves } from './shelves.ts';
import { linkOf, type Spool } from './spool.ts';

/** A receiver that makes room in the spool before it fetches. */
export class SpoolReceiver extends Receiver {
  readonly #spool: Spool;
  readonly #holdings: Holdings;
  readonly #shelves: Shelves;
  readonly #transportFor: (task: Task) => Transport;

  constructor(
    context: FlowContext,
    { spool, holdings, shelves }: { spool: Spool; holdings: Holdings; shelves: Shelves },
    settings: Omit<ReceiverSettings, 'exclusive'>,
  ) {
    super(context, { ...settings, exclusive: true });
    this.#spool = spool;
    this.#holdings = holdings;
    this.#shelves = shelves;
    this.#transportFor = settings.transportFor;
  }

  /** A file may be held for longer than the receiver remembers its path. */
  protected checkOwner({ message }: Task, { postRelPath }: Placement, shelf: string): void {
    const held = this.#holdings.at(postRelPath, shelf);
    const owner = held && (JSON.parse(held.trail) as Trail).origin;
    if (owner !== undefined && owner !== message.origin)
      throw refusal(`the path belongs to ${owner}`, REPORT.pathTaken);
  }

  override apply(task: Task, placement: Placement, turn: Turn): Promise<Received> {
    const shelf = this.#shelves.of(task.message);
    return this.#spool.writing({ relPath: placement.postRelPath, shelf, link: linkOf(task) }, (reserve) => {
      this.checkOwner(task, placement, shelf);
      let reserved: Promise<void> | undefined;
      const withRoom = async ({ size = 0 }: { size?: number | undefined }): Promise<Transport> => {
        const transport = task.transport ?? this.#transportFor(task);
        await (reserved ??= reserve(size));
        return transport;
      };
      const transport: Transport = {
        read: async (file) => (await withRoom(file)).read(file),
        stream: async (file, signal, reader) => (await withRoom(file)).stream(file, signal, reader),
        range: async (file, ...rest) => {
          const { range } = await withRoom(file);
          if (!range) throw new NoRanges(file.baseUrl);
          await range(file, ...rest);
        },
      };
      return super.apply({ ...task, transport }, placement, turn);
    });
  }
}
