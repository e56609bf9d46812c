import { postWithSr3, startSr3 } from '../test/support/sr3.js';
import type { Side } from './side.ts';

const QUIET = 'logLevel error\nlogEvents none\namqp_consumer True';
export const FOR_THROUGHPUT = `${QUIET}\nsleep 0.01\nbatch 250\nprefetch 250`;
export const FOR_LATENCY = `${QUIET}\nsleep 0.001\nbatch 1`;

/** Tuned sr3 as several configs on one queue, which start sooner than its own `instances`. */
export function sr3(checkout: string, processes: number, tuning: string): Side {
  const indexes = Array.from({ length: processes }, (_, index) => index);
  return {
    name: `sr3 ×${processes}`,
    start(home, component, config) {
      const flows = indexes.map((index) =>
        startSr3(checkout, home, `${component}/bench${index}`, `${tuning}\n${config}`),
      );
      return Promise.resolve({
        pids: flows.map(({ child }) => Number(child.pid)),
        check() {
          const ended = flows.find(({ child }) => child.exitCode !== null || child.signalCode !== null);
          if (ended) throw new Error(`sr3 ended:\n${ended.log().slice(-4000)}`);
        },
        async [Symbol.asyncDispose]() {
          await Promise.all(flows.map((flow) => flow.stop()));
        },
      });
    },
    async post(home, config, folders) {
      // A post with a positive sleep would go on watching.
      const text = `${tuning}\nsleep -1\n${config}`;
      const shares = indexes.map((index) => folders.filter((_, at) => at % processes === index));
      await Promise.all(
        shares
          .filter((share) => share.length > 0)
          .map((share, index) => postWithSr3(checkout, home, `post/bench${index}`, text, share)),
      );
    },
  };
}
