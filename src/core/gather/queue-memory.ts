import { randomInt } from 'node:crypto';
import { isSameBinding, type Subscription } from '../bus/bus.ts';
import type { Binding, QueueInput } from '../config/flow-config.ts';
import type { FlowContext } from '../flow/context.ts';
import { Note } from '../ledger/flows.ts';

/** What a flow may have made on one broker. */
interface Traces {
  readonly template: string;
  readonly queue: string;
  readonly formerQueues: readonly string[];
  readonly bindings: readonly Binding[];
}

type Owner = Pick<FlowContext, 'ledger' | 'id' | 'config'>;

function draw(template: string): string {
  return template
    .replaceAll('${RAND8}', () => String(randomInt(1e8)).padStart(8, '0'))
    .replaceAll('${RANDID}', () => randomInt(0x10000).toString(16).padStart(4, '0'));
}

/** Remembers a flow's queue between runs, and what has to be undone when its config has changed. */
export class QueueMemory {
  readonly #context: Owner;
  readonly #input: QueueInput;
  readonly #note: Note<Traces>;
  /** For whichever broker was used last, which may be this one under another name. Only a flow's first has it. */
  readonly #latest: Note<Traces> | undefined;

  constructor(context: Owner, input: QueueInput, isFirst = true) {
    this.#context = context;
    this.#input = input;
    // A pump keeps its queues when it moves to another address.
    const { kind, label, user } = input.broker;
    this.#note = new Note(
      context.ledger,
      context.id,
      `queue at ${kind === 'link' ? `a pump as ${user}` : label}`,
    );
    this.#latest = isFirst ? new Note(context.ledger, context.id, 'latest queue') : undefined;
  }

  get hasQueue(): boolean {
    return this.#note.read() !== undefined;
  }

  /** Reads this queue from now on. One that the flow made before is emptied, then deleted. */
  async takeOver(queue: string): Promise<void> {
    const { queueTemplate: template } = this.#input;
    const before = this.#note.read();
    const formerQueues = (before ? [...before.formerQueues, before.queue] : []).filter(
      (name) => name !== queue,
    );
    await this.#save({ template, queue, formerQueues, bindings: before?.bindings ?? [] });
  }

  /** Records the queue and bindings before they are made, so that no crash can orphan them. */
  async plan(): Promise<Subscription> {
    const { bindings, queueTemplate: template } = this.#input;
    const { expire, messageAgeMax, durable, queueDeclare, queueBind, queueType } =
      this.#context.config.options;
    const latest = this.#latest?.read();
    // Another broker's queue of another name could be someone else's here, so it is not ours to empty.
    const saved = [latest?.template === template ? latest : undefined, this.#note.read()].filter(
      (each) => each !== undefined,
    );
    const queue = saved.find((each) => each.template === template)?.queue ?? draw(template);
    const formerQueues = [...new Set(saved.flatMap((each) => [...each.formerQueues, each.queue]))].filter(
      (name) => name !== queue,
    );
    const formerBindings: Binding[] = [];
    for (const old of saved.flatMap((each) => each.bindings)) {
      if (![...bindings, ...formerBindings].some((each) => isSameBinding(each, old)))
        formerBindings.push(old);
    }
    await this.#save({ template, queue, formerQueues, bindings: [...bindings, ...formerBindings] });
    const settings = {
      expireMs: expire,
      messageTtlMs: messageAgeMax,
      durable,
      quorum: queueType === 'quorum',
      arguments: this.#context.config.options.amqp_queue_args,
      declare: queueDeclare,
      bind: queueBind,
    };
    return { queue, bindings, formerQueues, formerBindings, ...settings };
  }

  settled({ queue, bindings }: Subscription, stillDraining: readonly string[]): Promise<void> {
    return this.#save({ template: this.#input.queueTemplate, queue, formerQueues: stillDraining, bindings });
  }

  async #save(traces: Traces): Promise<void> {
    const outdated = [this.#note, ...(this.#latest ? [this.#latest] : [])].filter(
      (note) => JSON.stringify(note.read()) !== JSON.stringify(traces),
    );
    await Promise.all(outdated.map((note) => note.save(traces)));
  }
}
