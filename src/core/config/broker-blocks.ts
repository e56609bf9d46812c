import type { Address } from './broker-url.ts';
import { BadValue } from './config-error.ts';

/** A `subtopic` or `topic` line with the settings before it. */
export interface Subtopic {
  readonly pattern: string;
  /** From a `topic` line: the pattern is the whole topic. */
  readonly whole: boolean;
  /** These two are empty if they were set to `None`. */
  readonly exchange: string | undefined;
  readonly topicPrefix: string | undefined;
}

/** A `broker` or `post_broker` line, with the settings that hold for it. */
export interface Block {
  readonly address: Address;
  readonly where: string;
  readonly given: ReadonlyMap<string, readonly string[]>;
  readonly subtopics: readonly Subtopic[];
}

type Given = Block['given'];

/** The last value of an option that gives leading topic levels: empty if that is `None`. */
export function levelsIn(given: Given, name: string): string | undefined {
  return given
    .get(name)
    ?.at(-1)
    ?.replace(/^None$/, '');
}

/** The brokers that a flow reads from, or those that it announces to. Each line starts a block. */
export class BrokerBlocks {
  readonly #ended: Block[] = [];
  #open: Pick<Block, 'address' | 'where'> | undefined;
  #subtopics: Subtopic[] = [];
  #usedWith: Given | undefined;
  #isDefault = false;

  /** What was set so far is only a default, which the next line replaces. */
  markAsDefault(): void {
    this.#isDefault = true;
  }

  /** Puts the open block to use with these settings, so that another line no longer replaces it. */
  use(given: Given, subtopic?: Subtopic): void {
    if (subtopic) this.#subtopics.push(subtopic);
    if (this.#open && (subtopic || !this.#isDefault)) this.#usedWith = new Map(given);
  }

  /** With no address, forgets every broker so far. */
  begin(address: Address | undefined, where: string): void {
    const [before, given] = [this.#open, this.#usedWith];
    this.#open = address && { address, where };
    this.#usedWith = undefined;
    this.#isDefault = false;
    if (!address) this.#ended.length = 0;
    if (!address || !before) return;
    if (given && JSON.stringify(before.address) === JSON.stringify(address) && address.scheme === 'pitcher')
      return;
    if (given) this.#ended.push({ ...before, given, subtopics: this.#subtopics.splice(0) });
    if (this.#ended.some((each) => [each.address.scheme, address.scheme].includes('pitcher')))
      throw new BadValue('is a second one, but a flow with a link has no other; give each its own config');
  }

  /** `given` is the settings at the end of the config, which hold for the last block. */
  all(given: Given): Block[] {
    return this.#open ? [...this.#ended, { ...this.#open, given, subtopics: this.#subtopics }] : [];
  }
}
