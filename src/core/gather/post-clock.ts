import { NODE, Note } from '../ledger/flows.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { formatTime } from '../message/time.ts';

let latestMicros = 0;

/** Gives each `pubTime`: strictly increasing, through restarts and clocks that are set back. */
export class PostClock {
  readonly #ledger: Ledger;
  readonly #note: Note<number>;
  #isSaved = true;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    this.#note = new Note(ledger, NODE, 'latest pubTime');
    latestMicros = Math.max(latestMicros, this.#note.read() ?? 0);
  }

  next(): string {
    latestMicros = Math.max(Date.now() * 1000, latestMicros + 1);
    if (this.#isSaved) {
      this.#isSaved = false;
      void this.#ledger.commit(() => {
        this.#isSaved = true;
        this.#note.write(Math.max(latestMicros, this.#note.read() ?? 0));
      });
    }
    return formatTime(latestMicros);
  }
}
