import { mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EmbeddedBroker } from '../../src/core/bus/embedded.ts';
import { loadFlowConfig } from '../../src/core/config/load.ts';
import { Disk } from '../../src/core/disk/disk.ts';
import { Flow, own } from '../../src/core/flow/flow.ts';
import { Outbox } from '../../src/core/flow/outbox.ts';
import { assemble } from '../../src/core/flow/presets.ts';
import { QueueGatherer } from '../../src/core/gather/queue.ts';
import { VipGatherer } from '../../src/core/gather/vip.ts';
import { listSetAside, revive } from '../../src/core/ledger/duties.ts';
import { unfinished } from '../../src/core/ledger/flows.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { Log } from '../../src/core/log.ts';
import { DataServer } from './data-server.js';
import { filesIn, textOf, until, write } from './pitcher.js';

const PATIENCE_MS = 30_000;

/** The real assembly, with an embedded bus in the place of both brokers that the config names. */
async function assembleOn(broker, context, addresses) {
  const { config } = context;
  const open = async () => broker.connect();
  const assembly = await assemble({ ...context, config: { ...config, output: undefined } });
  const gather = (pipeline) => new QueueGatherer(context, pipeline, config.input, { open });
  return {
    ...assembly,
    announcer: new Outbox(context, config.output, open),
    gather: addresses ? (pipeline) => new VipGatherer(context, () => gather(pipeline), addresses) : gather,
  };
}

/** One flow in this process, fed with hand-made messages, and a web server for it to fetch from. */
export class Receiving {
  /** What it has announced, parsed. */
  onward = [];
  log = [];

  /**
   * `lines` are added to the config; as a function, it is given this object. `prepare` runs before the
   * flow starts, and `addresses` stands for the host's own.
   */
  static async start(t, lines = [], { component = 'sarra', disk = new Disk(), prepare, addresses } = {}) {
    const it = new Receiving(component, disk, addresses);
    t.after(() => it.#close());
    it.web = await DataServer.start(t);
    await prepare?.(it);
    await it.#listen();
    await it.restart(typeof lines === 'function' ? lines(it) : lines);
    return it;
  }

  constructor(component, disk, addresses) {
    this.dir = realpathSync(mkdtempSync(join(tmpdir(), 'pitcher-receiving-')));
    this.inbox = this.path('inbox');
    this.component = component;
    this.addresses = addresses;
    const logs = {
      for: (name) => new Log((_, line) => this.log.push(line), name, 'info', false),
    };
    this.services = { stateDir: this.path('state'), ledger: new Ledger(this.path('state')), disk, logs };
    this.broker = new EmbeddedBroker(this.services.ledger);
    this.bus = this.broker.connect();
  }

  async restart(lines = this.lines) {
    await this.flow?.stop();
    this.lines = lines;
    const name = `${this.component}/test`;
    const downloads = this.component === 'sarra' || this.component === 'subscribe';
    const text = [
      'broker amqp://reader:secret@127.0.0.1/',
      'exchange xs_alice',
      'post_broker amqp://relay:secret@127.0.0.1/',
      'post_exchange onward',
      ...(downloads
        ? [`directory ${this.inbox}`, `post_baseDir ${this.inbox}`, 'post_baseUrl http://relay.invalid/']
        : []),
      ...lines,
    ];
    write(this.path('config', `${name}.conf`), text.join('\n'));
    const config = loadFlowConfig(name, { configDir: this.path('config') });
    this.flow = await Flow.start(this.services, config, own(this.services.stateDir, name), (context) =>
      assembleOn(this.broker, context, this.addresses),
    );
    await this.flow.gatherer.ready;
  }

  path(...parts) {
    return join(this.dir, ...parts);
  }

  /** Every file in the inbox, hidden ones too. */
  get files() {
    return filesIn(this.inbox);
  }

  text(relPath) {
    return textOf(join(this.inbox, relPath));
  }

  bytes(relPath) {
    return readFileSync(join(this.inbox, relPath));
  }

  get announced() {
    return this.onward.map(({ relPath }) => relPath);
  }

  /** Transfers that wait for another try. */
  get waiting() {
    return unfinished(this.services.ledger, this.flow.context.id).waiting;
  }

  /** Why each file or message was given up. */
  get givenUp() {
    return listSetAside(this.services.ledger).map(({ error }) => error);
  }

  /** Messages that the bus holds unacknowledged. */
  get queued() {
    return this.services.ledger.get('SELECT count(*) AS count FROM bus_entries').count;
  }

  revive() {
    return revive(this.services.ledger, this.flow.context.id);
  }

  /** Queues messages: objects, or bodies as they are. */
  publish(...messages) {
    return this.bus.publish(
      messages.map((message) => ({
        exchange: 'xs_alice',
        topic: 'v03.test',
        contentType: 'application/json',
        body: typeof message === 'string' ? message : JSON.stringify(message),
      })),
    );
  }

  /** Queues messages together, and waits until each has had its first try. */
  async send(...messages) {
    await this.publish(...messages);
    await this.until('the queue to empty', () => this.#isQuiet());
  }

  /** Waits until nothing is left to try. */
  settled() {
    return this.until('the retries to end', () => this.waiting === 0 && this.#isQuiet());
  }

  until(what, probe) {
    return until(() => `${what}:\n${this.log.slice(-20).join('\n')}`, probe, PATIENCE_MS);
  }

  #isQuiet() {
    return this.queued === 0 && unfinished(this.services.ledger, this.flow.context.id).unsent === 0;
  }

  #listen() {
    const bindings = [{ exchange: 'onward', pattern: '#' }];
    return this.bus.subscribe(
      { queue: 'test', bindings, expireMs: 0, formerQueues: [] },
      ({ message, ack }) => {
        this.onward.push(JSON.parse(message.body));
        ack();
      },
    );
  }

  async #close() {
    await this.flow?.stop();
    await this.services.disk.close();
    this.services.ledger.close();
    rmSync(this.dir, { recursive: true, force: true });
  }
}
