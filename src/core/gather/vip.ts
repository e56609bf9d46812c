import { networkInterfaces } from 'node:os';
import { pause } from '../async/waiting.ts';
import type { Failure } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import type { Gatherer } from './gatherer.ts';

const CHECK_MS = 1000;

export function localAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
}

/** Gathers only while this host holds one of the flow's `vip` addresses. */
export class VipGatherer implements Gatherer {
  readonly firstAttempt: Promise<Failure | undefined>;
  readonly ready: Promise<void>;
  readonly finished: Promise<void>;
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;
  #active: Gatherer | undefined;

  constructor({ config, conditions }: FlowContext, start: () => Gatherer, addresses = localAddresses) {
    const { vip } = config.options;
    const finished = Promise.withResolvers<void>();
    const follow = async (): Promise<void> => {
      if (addresses().some((address) => vip.includes(address))) {
        conditions.clear('vip');
        if (!this.#active) void (this.#active = start()).finished.then(finished.resolve);
      } else {
        conditions.set('vip', 'standby', `this host does not hold ${vip.join(' or ')}`);
        await this.#active?.stop();
        this.#active = undefined;
      }
    };
    this.#running = (async () => {
      for (const { signal } = this.#stop; !signal.aborted; await pause(CHECK_MS, signal)) await follow();
      await this.#active?.stop();
    })();
    this.firstAttempt = this.#active?.firstAttempt ?? Promise.resolve(undefined);
    this.ready = this.#active?.ready ?? Promise.resolve();
    this.finished = finished.promise;
  }

  stop(): Promise<void> {
    this.#stop.abort();
    return this.#running;
  }
}
