import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { BrokerSite, ODD_NAMES } from '../support/broker-site.js';
import { until, write } from '../support/pitcher.js';
import { startRabbit } from '../support/rabbitmq.js';
import { postWithSr3, startSr3 } from '../support/sr3.js';
import { startSshd } from '../support/sshd.js';

const checkout = process.env.SR3;
if (!checkout) throw new Error('set SR3 to a checkout of github.com/MetPX/sarracenia, outside this project');

const rabbit = await startRabbit();
after(() => rabbit.kill());

const NAMES = ['plain.txt', 'deep/er/file.nc', ...ODD_NAMES];

async function setUp(t) {
  const site = await BrokerSite.open(t, rabbit);
  const sshd = await startSshd(site.path('ssh'), site.dir);
  t.after(() => sshd.stop());
  const run = (name, ...lines) => {
    site.node.config(name, ...lines);
    return site.node.spawn(['foreground', name], { env: { HOME: sshd.home, SSH_AUTH_SOCK: '' } }).ready();
  };
  const subscribeWithSr3 = async (exchange, ...lines) => {
    await site.operator.tap(exchange);
    write(site.path('sr3/config/sr3/credentials.conf'), `${sshd.url()} ssh_keyfile=${sshd.keyFile}\n`);
    const config = [
      ...site.reading(exchange),
      `queueName ${site.queue}`,
      'amqp_consumer True',
      'sleep 0.05',
      'subtopic #',
      ...site.into(),
      ...lines,
    ];
    const sr3 = startSr3(checkout, site.path('sr3'), 'subscribe/s', config.join('\n'));
    site.processes.push({
      kill: () => sr3.stop(),
      get stderr() {
        return sr3.log();
      },
    });
    await until('sr3 to subscribe', async () => (await site.operator.queue(site.queue))?.consumerCount);
  };
  return { site, sshd, run, subscribeWithSr3 };
}

for (const isAbsolute of [true, false]) {
  test(`sr3 fetches by SFTP what a poll of ${isAbsolute ? 'an absolute' : 'a relative'} path announces`, async (t) => {
    const { site, sshd, run, subscribeWithSr3 } = await setUp(t);
    site.make(NAMES);
    await subscribeWithSr3(site.exchange, 'strip .*out/');
    await run(
      'poll/p',
      ...site.posting().slice(0, 2),
      `pollUrl ${sshd.url()}/`,
      `path ${isAbsolute ? site.path('out') : 'out'}`,
      'fileEvents create',
    );
    await site.arrived(NAMES);
  });
}

test('sr3 posts, a sender puts the files on a server, and sr3 fetches them there', async (t) => {
  const { site, sshd, run, subscribeWithSr3 } = await setUp(t);
  const onward = `${site.exchange}_sent`;
  await site.operator.tap(site.exchange);
  await subscribeWithSr3(onward);
  await run(
    'sender/s',
    ...site.reading(),
    `baseDir ${site.folder('out')}`,
    `sendTo ${sshd.url()}/`,
    `directory ${site.path('sent')}`,
    ...site.posting('sent', onward),
  );
  await postWithSr3(
    checkout,
    site.folder('sr3-source'),
    'post/p',
    site.posting().join('\n'),
    site.make(NAMES),
  );
  await site.arrived(NAMES);
  assert.deepEqual(site.files('sent'), NAMES.toSorted());
});
