import assert from 'node:assert/strict';
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
} from 'node:fs';
import { after, describe, test } from 'node:test';
import { BrokerSite, ODD_NAMES } from '../support/broker-site.js';
import { textOf, until, write } from '../support/pitcher.js';
import { startRabbit } from '../support/rabbitmq.js';
import { assertUntroubled, runSr3, sr3Posts, sr3Subscriber } from './peer.js';

const rabbit = await startRabbit();
after(() => rabbit.kill());

const NAMES = ['plain.txt', 'deep/er/file.nc', ...ODD_NAMES];
const MTIME = new Date('2024-05-06T07:08:09Z');

function check(title, body) {
  test(title, async (t) => body(await BrokerSite.open(t, rabbit)));
}

/** Makes each kind of change in `out`, and waits for it in `in`. */
async function mirrorsChanges(site) {
  const [from, to] = ['out', 'in'].map((folder) => (name) => site.path(folder, name));
  const seen = (what, probe) => until(() => `${what}:\n${site.logs()}`, probe);
  site.make(['created', 'doomed', 'old name']);
  await site.arrived(['created', 'doomed', 'old name']);
  write(from('created'), 'rewritten, and longer');
  await seen('the rewrite', () => textOf(to('created')) === 'rewritten, and longer');
  rmSync(from('doomed'));
  await seen('the removal', () => !existsSync(to('doomed')));
  renameSync(from('old name'), from('new name'));
  await seen('the rename', () => textOf(to('new name')) === 'old name' && !existsSync(to('old name')));
  mkdirSync(from('folder'));
  await seen('the folder', () => existsSync(to('folder')) && statSync(to('folder')).isDirectory());
}

async function mirrorsLink(site) {
  symlinkSync('created', site.path('out', 'link'));
  const link = site.path('in', 'link');
  await until(
    () => `the link:\n${site.logs()}`,
    () => existsSync(link) && lstatSync(link).isSymbolicLink(),
  );
  assert.equal(textOf(link), 'rewritten, and longer');
}

for (const [format, prefix] of [
  ['v03', 'v03'],
  ['v02', 'v02.post'],
]) {
  const writes = [`post_format ${format}`, `post_topicPrefix ${prefix}`];
  const reads = `topicPrefix ${prefix}`;
  const subscribe = (site, ...lines) =>
    site.node.start(
      'foreground',
      site.node.config('subscribe/s', ...site.reading(), reads, ...site.into(), ...lines),
    );

  describe(format, { concurrency: 2 }, () => {
    check('sr3 receives from our post, with the time and mode', async (site) => {
      const sr3 = await sr3Subscriber(site, reads);
      const dated = write(site.path('out', 'dated'), 'dated');
      chmodSync(dated, 0o640);
      utimesSync(dated, MTIME, MTIME);
      await site.source.ok('post', '-c', site.source.config('post/p', ...site.posting(), ...writes), dated);
      await site.post(NAMES, ...writes);
      await site.arrived(['dated', ...NAMES]);
      const { mtime, mode } = statSync(site.path('in', 'dated'));
      assert.deepEqual([mtime, mode & 0o777], [MTIME, 0o640]);
      assertUntroubled(sr3);
    });

    check('sr3 follows our watch', async (site) => {
      const sr3 = await sr3Subscriber(site, reads);
      site.source.config(
        'watch/w',
        ...site.posting(),
        ...writes,
        `path ${site.path('out')}`,
        'fileAgeMin 0.1',
      );
      await site.source.start('foreground', 'watch/w');
      await mirrorsChanges(site);
      await mirrorsLink(site);
      assertUntroubled(sr3);
    });

    check('sr3 receives from our sarra', async (site) => {
      const sr3 = await sr3Subscriber(site, reads);
      const upstream = `${site.exchange}_upstream`;
      site.node.config(
        'sarra/s',
        ...site.reading(upstream),
        ...site.into('relay'),
        ...site.posting('relay'),
        ...writes,
      );
      await site.node.start('foreground', 'sarra/s');
      await site.post(NAMES, `post_exchange ${upstream}`);
      await site.arrived(NAMES);
      assertUntroubled(sr3);
    });

    check("we receive from sr3's post", async (site) => {
      await subscribe(site);
      // In v02, sr3 writes these just as it writes `a b.csv` and `a#b`.
      const names = NAMES.filter((name) => format === 'v03' || !/%2[03]/.test(name));
      const paths = site.make(names);
      utimesSync(paths[0], MTIME, MTIME);
      await sr3Posts(site, [...site.posting(), ...writes], paths);
      await site.arrived(names);
      assert.deepEqual(site.files(), names.toSorted());
      assert.deepEqual(statSync(site.path('in', names[0])).mtime, MTIME);
    });

    check("we follow sr3's watch", async (site) => {
      // A rename names the old file by its absolute path, which baseDir relates to the announced tree.
      await subscribe(site, `baseDir ${site.path('out')}`);
      runSr3(site, 'watch/w', [...site.posting(), ...writes, `path ${site.path('out')}`]);
      let probes = 0;
      await until(
        () => `sr3 to watch:\n${site.logs()}`,
        () => site.make([`probe${probes++}`]) && site.files().length > 0,
      );
      await mirrorsChanges(site);
      // sr3 leaves a link's target out of v02.
      if (format === 'v03') await mirrorsLink(site);
    });
  });
}

check('sr3 receives from our pump on RabbitMQ', async (site) => {
  const pump = await site.pump('hub', `broker ${rabbit.url('feeder')}`);
  const sr3 = await sr3Subscriber(site, 'exchange xpublic');
  site.make(NAMES);
  await site.source.start('watch', site.path('out'), '--via', await pump.link('ann', 'source'));
  await site.arrived(NAMES, 'in/ann');
  assertUntroubled(sr3);
});
