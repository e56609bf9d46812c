import assert from 'node:assert/strict';
import { until } from '../support/pitcher.js';
import { postWithSr3, startSr3 } from '../support/sr3.js';

const checkout = process.env.SR3;
if (!checkout) throw new Error('set SR3 to a checkout of github.com/MetPX/sarracenia, outside this project');

export function sr3Posts(site, lines, paths) {
  return postWithSr3(checkout, site.folder('sr3'), 'post/p', lines.join('\n'), paths);
}

/** Runs sr3 as one of the site's processes. */
export function runSr3(site, name, lines) {
  const sr3 = startSr3(checkout, site.folder('sr3'), name, ['sleep 0.05', ...lines].join('\n'));
  site.processes.push({
    kill: () => sr3.stop(),
    get stderr() {
      return sr3.log();
    },
  });
  return sr3;
}

export async function sr3Subscriber(site, ...lines) {
  await site.operator.tap(site.exchange);
  const config = [
    ...site.reading(),
    `queueName ${site.queue}`,
    'amqp_consumer True',
    ...lines,
    'subtopic #',
    ...site.into(),
  ];
  const sr3 = runSr3(site, 'subscribe/s', config);
  await until(
    () => `sr3 to subscribe:\n${sr3.log()}`,
    async () => (await site.operator.queue(site.queue))?.consumerCount,
  );
  return sr3;
}

export function assertUntroubled(sr3) {
  assert.deepEqual(sr3.log().match(/.*(?:\[ERROR\]|\[CRITICAL\]|Traceback).*/g), null);
}
