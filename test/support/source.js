import { hash, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { openLink } from '../../src/core/bus/link.ts';
import { filesIn, Site, textOf, until, write } from './pitcher.js';

/** Everything that a pump announces from now on, in order. The list grows as messages come. */
export async function overhear(t, link) {
  const { username: user, password: secret, hostname: host, port } = new URL(link);
  const broker = { kind: 'link', tls: false, host, port: Number(port), user, secret, vhost: '', label: '' };
  const feed = await openLink(broker, new AbortController().signal);
  t.after(() => feed.close());
  const heard = [];
  const subscription = {
    queue: randomUUID(),
    bindings: [{ exchange: 'xpublic', pattern: 'v03.#' }],
    expireMs: 0,
    messageTtlMs: 0,
    durable: false,
    declare: true,
    bind: true,
    formerQueues: [],
    formerBindings: [],
  };
  await feed.subscribe(subscription, ({ message, ack }) => {
    heard.push(JSON.parse(message.body));
    ack();
  });
  return heard;
}

/** Every file below a folder, with a checksum of its content. */
export function contentsOf(folder) {
  return Object.fromEntries(
    filesIn(folder).map((name) => [name, hash('sha256', readFileSync(join(folder, name)))]),
  );
}

export function arrives(path, text) {
  return until(`${path} to hold its text`, () => textOf(path) === text);
}

/** Dates a path back, as if it had been finished a while ago. */
export function aged(path) {
  utimesSync(path, 1_700_000_000, 1_700_000_000);
  return path;
}

/** A source with a home and an outbox, on a pump that it may share with others. */
export class Sender {
  #marks = 0;

  static async create(t, pump) {
    const sender = new Sender();
    const site = (sender.site = new Site(t));
    sender.pump = pump ?? (await site.pump());
    sender.user = `u${randomUUID().slice(0, 8)}`;
    sender.link = await sender.pump.link(sender.user, 'source');
    sender.everything = await overhear(t, sender.link);
    sender.home = site.home('source');
    sender.outbox = site.folder('outbox');
    sender.stored = join(sender.pump.tree, sender.user);
    return sender;
  }

  /** Writes the config `watch/out`. */
  configure(...lines) {
    return this.home.config(
      'watch/out',
      `post_broker ${this.link}`,
      `path ${this.outbox}`,
      'fileAgeMin 0.2',
      ...lines,
    );
  }

  watch(...lines) {
    this.configure(...lines);
    return this.home.start('foreground', 'watch/out');
  }

  path(name) {
    return join(this.outbox, name);
  }

  write(name, content = name) {
    return write(this.path(name), content);
  }

  /** Renames a finished file into the outbox. */
  moveIn(name, content = name) {
    const staged = aged(write(this.site.path('staging', randomUUID()), content));
    mkdirSync(dirname(this.path(name)), { recursive: true });
    renameSync(staged, this.path(name));
  }

  /** This source's announcements, with paths as below its outbox. */
  get messages() {
    return this.everything
      .filter(({ source }) => source === this.user)
      .map((message) => ({ ...message, name: message.relPath.slice(this.user.length + 1) }));
  }

  /** What was announced, sorted and without marks: a file as its path, anything else as `operation path`. */
  get heard() {
    return this.messages
      .filter(({ name }) => !name.startsWith('mark-'))
      .map(({ name, fileOp }) => (fileOp ? `${Object.keys(fileOp).sort().join('+')} ${name}` : name))
      .sort();
  }

  hears(...names) {
    return until(
      () => `${names.join(', ')} among ${this.heard.join(', ')}`,
      () =>
        names.every((name) => this.messages.some((each) => each.name === name) || this.heard.includes(name)),
    );
  }

  /** Writes a file and waits for its announcement. What was due before it has then had its turn. */
  async mark() {
    const name = `mark-${this.#marks++}`;
    this.write(name);
    await this.hears(name);
  }

  /** Two marks, so that even what a scan found just after the first has had its turn. */
  async settled() {
    await this.mark();
    await this.mark();
    return this.heard;
  }
}

/** One pump for all the tests of a file. Call it at the top level, with `after` from node:test. */
export function sharedPump(after) {
  return new Site({ after }).pump();
}
