import type { Block } from './broker-blocks.ts';
import type { Credentials } from './credentials.ts';
import type { Draft } from './draft.ts';
import type { Broker, Output, QueueInput } from './flow-config.ts';
import { naming } from './option-table.ts';
import type { Options } from './options.ts';
import { inputOf, outputOf } from './routing.ts';

/** Turns a draft's `broker` and `post_broker` blocks into what a flow reads from and announces to. */
export class Endpoints {
  readonly #draft: Draft;
  readonly #credentials: Credentials;
  readonly #optionsOf: (given: Block['given']) => Options;
  readonly #where: string;

  constructor(
    draft: Draft,
    credentials: Credentials,
    optionsOf: (given: Block['given']) => Options,
    where: string,
  ) {
    this.#draft = draft;
    this.#credentials = credentials;
    this.#optionsOf = optionsOf;
    this.#where = where;
  }

  /** A flow has one queue on each broker. */
  inputs(): QueueInput[] {
    const { blocks, findings, given } = this.#draft;
    const all = blocks.broker.all(given);
    const last = all.at(-1);
    if (all.length > 1 && last?.subtopics.length === 0)
      findings.problem(last.where, 'broker has no subtopic line after it, though an earlier broker has');
    const inputs = new Map<string, QueueInput>();
    for (const block of all) {
      const input = this.#route('broker', block, (broker) =>
        inputOf(this.#draft, this.#optionsOf(block.given), broker, block),
      );
      if (!input) continue;
      const before = inputs.get(input.broker.label)?.bindings ?? [];
      inputs.set(input.broker.label, { ...input, bindings: [...before, ...input.bindings] });
    }
    return [...inputs.values()];
  }

  outputs(final: Options): Output[] {
    const { blocks, given } = this.#draft;
    const served = [...given].filter(([name]) => name === 'post_baseUrl' || name === 'post_baseDir');
    const outputs = new Map<string, Output>();
    for (const block of blocks.post_broker.all(given)) {
      const options = this.#optionsOf(new Map([...served, ...block.given]));
      const { post_baseUrl: baseUrl, post_baseDir: baseDir } = options;
      const output = this.#route('post_broker', block, (broker) => ({
        ...outputOf(this.#draft, options, broker, block),
        ...((baseUrl !== final.post_baseUrl || baseDir !== final.post_baseDir) && {
          served: { baseUrl, baseDir },
        }),
      }));
      if (output) outputs.set(JSON.stringify(output), output);
    }
    return [...outputs.values()];
  }

  #route<T>(option: string, { address, where }: Block, route: (broker: Broker) => T): T | undefined {
    const { findings } = this.#draft;
    const broker = findings.attempt(where, () => naming(option, () => this.#credentials.broker(address)));
    return broker && findings.attempt(this.#where, () => route(broker));
  }
}
