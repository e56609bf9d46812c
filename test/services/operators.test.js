import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { BrokerSite } from '../support/broker-site.js';
import { describing, nextTime } from '../support/data-server.js';
import { textOf, write } from '../support/pitcher.js';
import { startRabbit } from '../support/rabbitmq.js';

const rabbit = await startRabbit();
after(() => rabbit.stop());

test('declare makes exchanges before queues; cleanup deletes a queue that nobody else reads', async (t) => {
  const site = await BrokerSite.open(t, rabbit);
  const { node, operator, exchange, queue } = site;
  node.config('admin', `admin ${rabbit.url()}`, `declare exchange ${exchange}_extra`);
  const reading = [...site.reading(), `queueName ${queue}`, ...site.into()];
  node.config('subscribe/in', ...reading);
  node.config('watch/out', ...site.posting(), `path ${site.folder('out')}`);
  assert.deepEqual((await node.ok('declare')).split('\n'), [
    `admin: declared the exchange ${exchange}_extra`,
    `subscribe/in: declared the queue ${queue}`,
    `watch/out: declared the exchange ${exchange}`,
  ]);
  assert.ok(await operator.hasExchange(`${exchange}_extra`));
  await site.post(['a']);
  assert.equal((await operator.queue(queue)).messageCount, 1);

  const twin = site.home('twin');
  twin.config('subscribe/in', ...reading);
  const running = await twin.start('foreground', 'subscribe/in');
  assert.match((await node.run('cleanup', 'subscribe/in')).stdout, /another reader is using the queue/);
  await running.stop();
  await site.post(['b']);
  await node.ok('cleanup', 'subscribe/in');
  assert.equal(await operator.queue(queue), undefined);
});

test("import takes over sr3's configs, queue and retries, so that no file is missed", async (t) => {
  const site = await BrokerSite.open(t, rabbit);
  const { node, operator, exchange, queue } = site;
  const [configs, state] = [site.path('xdg/sr3'), site.path('cache/sr3')];
  const broker = rabbit.url('bob').replace(/:[^:/]+@/, '@');
  write(join(configs, 'credentials.conf'), `${rabbit.url('bob')}\n`);
  write(join(configs, 'subscribe/common.inc'), site.into().join('\n'));
  write(join(configs, 'subscribe/in.conf'), `broker ${broker}\nexchange ${exchange}\ninclude common.inc\n`);
  write(join(configs, 'subscribe/old.conf'), `broker ${broker}\n`);
  write(join(configs, 'subscribe/python.conf'), `broker ${broker}\ncallback mine\n`);
  write(join(state, 'subscribe/old/disabled'), '');
  write(join(state, 'subscribe/in/subscribe.in.bob.qname'), queue);

  await operator.act(async (channel) => {
    await channel.assertExchange(exchange, 'topic');
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, exchange, 'v03.#');
  });
  await site.post(['queued']);
  site.make(['retried']);
  const retry = {
    'py/object': 'sarracenia.Message',
    _deleteOnPost: { 'py/set': ['new_dir', 'old_baseUrl'] },
    pubTime: nextTime(),
    baseUrl: 'http://onward.invalid/',
    old_baseUrl: `${site.web.url}out/`,
    relPath: 'retried',
    new_dir: '/elsewhere',
    ...describing('retried'),
  };
  write(join(state, 'subscribe/in/diskqueue_post_retry_001.new'), `${JSON.stringify(retry)}\n{"cut sho`);

  const env = { XDG_CONFIG_HOME: site.path('xdg'), XDG_CACHE_HOME: site.path('cache') };
  const run = async () => (await node.spawn(['import'], { env }).exited).stdout;
  const pidFile = write(join(state, 'subscribe/in/subscribe_in_01.pid'), String(process.pid));
  assert.match(await run(), /subscribe\/in: sr3 still runs it/);
  write(pidFile, '');
  const first = await run();
  assert.ok(
    first.includes(`in: ok; took over the queue ${queue}; took over 1 waiting file, and set aside 1`),
    first,
  );
  assert.match(
    first,
    /old: ok; sr3 has saved no queue .*; disabled\n.*python: cannot run.*\n.*mine is not built in/,
  );
  assert.equal(statSync(join(node.dir, 'config/credentials.conf')).mode & 0o077, 0);

  const mended = node.config('subscribe/python', `broker ${broker}`);
  assert.match(
    await run(),
    new RegExp(`in: ok; took over the queue ${queue}\\n[^]*python: kept as edited here`),
  );
  assert.doesNotMatch(textOf(mended), /mine/);
  await node.start('run', 'subscribe/in');
  await site.arrived(['queued', 'retried']);
  assert.equal((await operator.queue(queue)).consumerCount, 1);
});
