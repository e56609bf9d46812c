import type { Channel, Message } from 'amqplib';

const STRAGGLER_WAIT_MS = 25;

/** Acknowledges in runs: one frame covers every finished delivery up to the first unfinished one. */
export class AckRuns {
  readonly #channel: Channel;
  /** In order of delivery; true once finished. */
  readonly #open = new Map<Message, boolean>();
  #finished = 0;
  #scheduled = false;
  #stragglers: NodeJS.Timeout | undefined;

  constructor(channel: Channel) {
    this.#channel = channel;
    channel.on('close', () => {
      this.#open.clear();
      clearTimeout(this.#stragglers);
    });
  }

  /** Deliveries whose acknowledgement has not gone out. */
  get unsent(): number {
    return this.#open.size;
  }

  /** Returns the function that acknowledges this delivery. Its first call also calls `finished`. */
  track(message: Message, finished?: () => void): () => void {
    this.#open.set(message, false);
    return () => {
      if (this.#open.get(message) !== false) return;
      this.#open.set(message, true);
      this.#finished++;
      finished?.();
      if (this.#scheduled) return;
      this.#scheduled = true;
      setImmediate(this.#sendRun);
    };
  }

  /** Sends everything finished, including what lies behind an unfinished delivery. */
  readonly flush = (): void => {
    this.#sendRun();
    clearTimeout(this.#stragglers);
    this.#stragglers = undefined;
    for (const [message, finished] of this.#open) {
      if (!finished) continue;
      this.#forget(message);
      this.#ack(message, false);
    }
  };

  readonly #sendRun = (): void => {
    this.#scheduled = false;
    let last: Message | undefined;
    for (const [message, finished] of this.#open) {
      if (!finished) break;
      this.#forget((last = message));
    }
    if (last) this.#ack(last, true);
    if (this.#finished > 0 && this.#open.size > 0)
      this.#stragglers ??= setTimeout(this.flush, STRAGGLER_WAIT_MS);
  };

  #forget(message: Message): void {
    this.#open.delete(message);
    this.#finished--;
  }

  #ack(message: Message, withEarlier: boolean): void {
    try {
      this.#channel.ack(message, withEarlier);
    } catch {
      // The channel is closing, so the broker will deliver it again.
    }
  }
}
