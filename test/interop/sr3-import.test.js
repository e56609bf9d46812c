import assert from 'node:assert/strict';
import { globSync, renameSync } from 'node:fs';
import { after, test } from 'node:test';
import { BrokerSite } from '../support/broker-site.js';
import { textOf, until } from '../support/pitcher.js';
import { startRabbit } from '../support/rabbitmq.js';
import { startSr3 } from '../support/sr3.js';

const checkout = process.env.SR3;
if (!checkout) throw new Error('set SR3 to a checkout of github.com/MetPX/sarracenia, outside this project');

const rabbit = await startRabbit();
after(() => rabbit.kill());

test('import carries on from a real sr3: its random queue, and a download that it had to retry', async (t) => {
  const site = await BrokerSite.open(t, rabbit);
  const home = site.folder('sr3');
  await site.operator.tap(site.exchange);
  const lines = [
    ...site.reading(),
    'amqp_consumer True',
    'expire 1h',
    'attempts 1',
    'subtopic #',
    ...site.into(),
  ];
  const sr3 = startSr3(checkout, home, 'subscribe/s', lines.join('\n'));
  t.after(() => sr3.stop());
  const saved = (pattern) => globSync(`${home}/cache/sr3/subscribe/s/${pattern}`).map(textOf).join('');
  await until(
    sr3.log,
    async () => saved('*.qname') && (await site.operator.queue(saved('*.qname')))?.consumerCount,
  );
  await site.post(['retried'], `post_baseUrl ${site.web.url}later/`);
  await until(sr3.log, () => saved('diskqueue_work_retry_*').includes('retried'));
  await sr3.stop();
  site.make(['retried']);
  renameSync(site.path('out'), site.path('later'));
  await site.post(['queued']);

  const told = await site.node.ok('import', `${home}/config/sr3`, '--state', `${home}/cache/sr3`);
  assert.equal(told, `subscribe/s: ok; took over the queue ${saved('*.qname')}; took over 1 waiting file`);
  await site.node.start('--server');
  await site.arrived(['queued', 'retried']);
});
