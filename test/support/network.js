import assert from 'node:assert/strict';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { filesIn, Site, until, write } from './pitcher.js';

/** Pumps, sources and subscribers, each a real process with a home of its own. */
export class Network extends Site {
  /** `lines` are added to every pump.conf, which is how the same tests run on RabbitMQ. */
  constructor(t, linesFor = async () => []) {
    super(t);
    this.t = t;
    this.linesFor = linesFor;
  }

  async pump(name = 'hub', ...lines) {
    return Object.assign(await super.pump(name, ...(await this.linesFor(name)), ...lines), { name });
  }

  /** Restarts a pump with more lines in its pump.conf. */
  async reconfigure(pump, ...lines) {
    await pump.process.stop();
    const file = join(pump.home.dir, 'config', 'pump.conf');
    appendFileSync(file, `${lines.join('\n')}\n`);
    await pump.restart();
  }

  /** A pump that takes files from others. */
  async below(name, upstreams, ...lines) {
    const links = await Promise.all(upstreams.map((pump) => pump.link(name, 'feeder')));
    return this.pump(name, ...links.map((link) => `upstream ${link}`), ...lines);
  }

  async source(pump, user, ...lines) {
    const home = this.home(user);
    const link = await pump.link(user, 'source');
    const folder = this.folder(user, 'files');
    const configure = (via) =>
      home.config('post/out', `post_broker ${via}`, `post_baseDir ${folder}`, ...lines);
    configure(link);
    const traces = async (...args) => JSON.parse(await home.ok('trace', '--json', ...args));
    return {
      home,
      link,
      folder,
      configure,
      traces,
      file: (name, content = name) => write(join(folder, name), content),
      post: (...args) => home.ok('post', '-c', 'post/out', ...args),
      tryPost: (...args) => home.run('post', '-c', 'post/out', ...args),
      /** Waits until the latest trace of a file passes a test, or has a state. */
      async traced(subject, test) {
        let latest;
        const passes = typeof test === 'string' ? ({ state }) => state === test : test;
        await until(
          () => `${subject} to be ${test}: ${JSON.stringify(latest, undefined, 1)}`,
          async () => passes((latest = (await traces(subject)).at(-1))),
        );
        return latest;
      },
    };
  }

  async subscriber(pump, user, lines = [], via = (link) => link) {
    const home = this.home(user);
    const inbox = this.folder(user, 'inbox');
    const link = await pump.link(user, 'subscriber');
    home.config('subscribe/in', `broker ${via(link)}`, `directory ${inbox}`, 'mirror on', ...lines);
    const subscriber = {
      home,
      inbox,
      link,
      files: () => filesIn(inbox),
      restart: async () => (subscriber.process = await home.start('foreground', 'subscribe/in')),
    };
    await subscriber.restart();
    return subscriber;
  }
}

/** The `Authorization` header of a link. */
export function loginOf(link) {
  const { username, password } = new URL(link);
  return `Basic ${btoa(`${username}:${password}`)}`;
}

/** A trace's events as `code user route`, in an order that does not depend on timing. */
export function outcomes({ events }) {
  return events.map(({ code, user, route }) => `${code} ${user} ${route.join('>')}`).sort();
}

export function assertHas(trace, ...expected) {
  for (const line of expected)
    assert.ok(outcomes(trace).includes(line), `${line} among ${outcomes(trace).join('; ')}`);
}
