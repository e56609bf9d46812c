import { basename } from 'node:path';
import { startNginx } from './nginx.js';
import { operatorOf } from './operator.js';
import { filesIn, Site, textOf, until, write } from './pitcher.js';

/** A site with a web server, and an exchange and a queue of its own on a shared broker. */
export class BrokerSite extends Site {
  static async open(t, rabbit, webOptions) {
    const site = new BrokerSite(t);
    const id = basename(site.dir).slice(-6);
    const web = await startNginx(site.dir, webOptions);
    t.after(() => web.stop());
    return Object.assign(site, {
      rabbit,
      web,
      operator: operatorOf(rabbit),
      exchange: `xs_alice_${id}`,
      queue: `q_bob.${id}`,
      source: site.home('source'),
      node: site.home('node'),
    });
  }

  /** Config lines that announce what is in `folder`. */
  posting(folder = 'out', exchange = this.exchange) {
    return [
      `post_broker ${this.rabbit.url('alice')}`,
      `post_exchange ${exchange}`,
      `post_baseUrl ${this.web.url}${folder}/`,
      `post_baseDir ${this.folder(folder)}`,
    ];
  }

  /** Config lines that read an exchange. */
  reading(exchange = this.exchange) {
    return [`broker ${this.rabbit.url('bob')}`, `exchange ${exchange}`];
  }

  into(folder = 'in') {
    return [`directory ${this.folder(folder)}`, 'mirror on'];
  }

  /** Writes files in `out`, each holding its own name, and returns their paths. */
  make(names) {
    return names.map((name) => write(this.path('out', name), name));
  }

  /** Makes files and announces them. `lines` override the usual config. */
  post(names, ...lines) {
    const paths = this.make(names);
    this.source.config('post/out', ...this.posting(), ...lines);
    return this.source.ok('post', '-c', 'post/out', ...paths);
  }

  /** Waits until each of these files is in `folder`, holding its own name. */
  async arrived(names, folder = 'in') {
    let missing = names;
    await until(
      () => `${missing.length} files in ${folder}, such as ${missing[0]}:\n${this.logs()}`,
      () => (missing = missing.filter((name) => textOf(this.path(folder, name)) !== name)).length === 0,
    );
  }

  files(folder = 'in') {
    return filesIn(this.path(folder));
  }

  /** Waits until a flow of `node` has a status that `fits`, and returns it. */
  async statusOnce(name, fits) {
    let status;
    await until(
      () => `${fits} of ${JSON.stringify(status)}:\n${this.logs()}`,
      async () => (status = await this.node.status(name)) && fits(status),
    );
    return status;
  }

  logs() {
    return this.processes.map(({ stderr }) => stderr.slice(-1500)).join('');
  }
}

export function fileNames(count) {
  return Array.from({ length: count }, (_, index) => `d${index % 10}/f${index}`);
}

export const ODD_NAMES = [
  'a b.csv',
  'a%20b.csv',
  '#1/a#b',
  'a%23b',
  'a+b',
  'what?.txt',
  '100%',
  'été/données 😀.nc',
  `${'long folder é/'.repeat(25)}file`,
];
