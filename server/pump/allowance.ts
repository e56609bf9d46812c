import { InFlight } from '../../src/core/async/in-flight.ts';
import type { Limits } from '../../src/core/config/neighbour-line.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { SMALL_FILE_BYTES } from '../../src/core/disk/entry.ts';
import { Failure, refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import { Hold } from '../../src/core/flow/hold.ts';
import type { Task } from '../../src/core/flow/task.ts';
import { REPORT } from '../../src/core/tracking/report.ts';
import { Throttle } from '../../src/core/transport/throttle.ts';
import type { Transport } from '../../src/core/transport/transport.ts';
import type { Holdings } from './holdings.ts';
import type { Spool } from './spool.ts';
import { ASKING } from './uploads.ts';
import type { Users } from './users.ts';

/** Each has room set aside in the spool while it crawls in, which others must not be left without. */
const SLOW_PULLS = 4;

/** Its text is for the source, and says nothing of other senders. */
export class OverQuota extends Failure {
  constructor(text: string) {
    super('hold', text, { code: REPORT.held });
  }
}

interface Parts {
  readonly config: PumpConfig;
  readonly users: Users;
  readonly holdings: Holdings;
  readonly spool: Spool;
}

/** One sender's share of the pump. 0 is no limit. */
export class Allowance {
  readonly hold: Hold;
  fileSizeMax = 0;
  quota = 0;
  readonly #sender: string;
  readonly #name: string;
  readonly #parts: Parts;
  readonly #throttle = new Throttle(0);
  readonly #slowPulls = new InFlight();
  #reserved = 0;
  #freeing: Promise<boolean> | undefined;

  constructor(context: FlowContext, parts: Parts, sender: string, name: string) {
    this.hold = new Hold(context, `taking files from ${name}`);
    this.#sender = sender;
    this.#name = name;
    this.#parts = parts;
    context.stopping.addEventListener('abort', () => this.#throttle.close());
  }

  get byteRateMax(): number {
    return this.#throttle.pace.rate;
  }

  get isUnlimited(): boolean {
    return this.fileSizeMax + this.quota + this.byteRateMax === 0;
  }

  set limits({ fileSizeMax, byteRateMax, quota }: Record<keyof Limits, number>) {
    this.fileSizeMax = fileSizeMax;
    this.quota = quota;
    this.#throttle.pace.rate = byteRateMax;
  }

  /** Throws a refusal for a file that could never be taken. The announced size is all that is ever read. */
  check(size: number | undefined): void {
    if (this.isUnlimited) return;
    const limits = `${this.#name} at ${this.#parts.config.name}`;
    if (size === undefined) throw refusal(`its size was not announced, and the limits of ${limits} need it`);
    for (const name of ['fileSizeMax', 'quota'] as const) {
      if (this[name] > 0 && size > this[name])
        throw refusal(
          `its ${size} bytes are more than the ${name} of ${limits}, ${this[name]}`,
          REPORT.tooLarge,
        );
    }
  }

  slow({ isPushed }: Task, transport: Transport): Transport {
    if (this.byteRateMax === 0 || transport === ASKING) return transport;
    return isPushed ? this.#throttle.slowPush(transport) : this.#throttle.slow(transport);
  }

  /** Runs a transfer that the pump makes itself, in its turn. */
  async pulling<Result>(size: number, work: () => Promise<Result>): Promise<Result> {
    if (this.byteRateMax === 0 || size <= SMALL_FILE_BYTES) return work();
    while (this.#slowPulls.count >= SLOW_PULLS) await this.#slowPulls.atMost(SLOW_PULLS - 1);
    this.#slowPulls.begin();
    return work().finally(this.#slowPulls.end);
  }

  /** Sets bytes aside within the quota, at the cost of this sender's own files alone. Throws `OverQuota`. */
  async reserve(bytes: number): Promise<() => void> {
    const { holdings, spool, config } = this.#parts;
    const lack = (): number =>
      this.quota > 0 && bytes > 0 ? holdings.bytesOf(this.#sender) + this.#reserved + bytes - this.quota : 0;
    while (lack() > 0) {
      this.#freeing ??= spool
        .evict(lack(), this.quota, this.#sender)
        .finally(() => (this.#freeing = undefined));
      if (!(await this.#freeing) && lack() > 0)
        throw new OverQuota(
          `the quota of ${this.#name} at ${config.name}, ${this.quota} bytes, is full of files yet to be taken`,
        );
    }
    return this.take(bytes);
  }

  /** Counts bytes against the quota, whether or not they fit, until the returned function is called. */
  take(bytes: number): () => void {
    let reserved = bytes;
    this.#reserved += reserved;
    return () => {
      this.#reserved -= reserved;
      reserved = 0;
    };
  }
}

/** The allowance of each sender, by the exchange of its tasks: `xs_<user>`, or an upstream pump's address. */
export class Allowances {
  readonly #context: FlowContext;
  readonly #parts: Parts;
  readonly #all = new Map<string, Allowance>();

  constructor(context: FlowContext, parts: Parts) {
    this.#context = context;
    this.#parts = parts;
  }

  /** With what pump.conf says wherever the sender has no limit of its own. */
  limitsOf({ fileSizeMax, byteRateMax, quota }: Limits): Record<keyof Limits, number> {
    const { config } = this.#parts;
    return {
      fileSizeMax: fileSizeMax ?? config.sourceFileSizeMax,
      byteRateMax: byteRateMax ?? config.sourceByteRateMax,
      quota: quota ?? config.sourceQuota,
    };
  }

  /** Gives a sender these limits from now on, for transfers under way too. */
  grant(sender: string, name: string, limits: Limits): Allowance {
    let allowance = this.#all.get(sender);
    if (!allowance)
      this.#all.set(sender, (allowance = new Allowance(this.#context, this.#parts, sender, name)));
    allowance.limits = this.limitsOf(limits);
    return allowance;
  }

  of(sender: string): Allowance {
    const name = sender.replace(/^xs_/, '');
    return this.#all.get(sender) ?? this.grant(sender, name, this.#parts.users.find(name) ?? {});
  }

  /** Takes in changes to users. */
  review(): void {
    for (const [sender, allowance] of this.#all) {
      if (sender.startsWith('xs_'))
        allowance.limits = this.limitsOf(this.#parts.users.find(sender.slice('xs_'.length)) ?? {});
    }
  }
}
