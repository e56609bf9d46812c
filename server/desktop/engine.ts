import { isAbsolute } from 'node:path';
import { answer } from '../../src/contract/answer.ts';
import { Fault, type Handlers, type Reply } from '../../src/contract/contract.ts';
import { ENGINE_REQUESTS, type EngineMethod, type Input } from '../../src/contract/requests.ts';
import type { Snapshot } from '../../src/contract/views.ts';
import { waitAtMost } from '../../src/core/async/waiting.ts';
import { ConfigError } from '../../src/core/config/load.ts';
import { describe } from '../../src/core/errors.ts';
import type { Services } from '../../src/core/flow/context.ts';
import type { Home } from '../../src/core/home.ts';
import { arrivalsWanted } from '../../src/core/ledger/arrivals.ts';
import { Marks } from '../../src/core/node/marks.ts';
import { readStatus } from '../../src/core/node/status.ts';
import { Catalogue } from './catalogue.ts';
import { Drops } from './drops.ts';
import { Folders } from './folders.ts';
import { brokerOfLink, factsOf, greet } from './greeting.ts';
import { History } from './history.ts';
import { importSr3 } from './importing.ts';
import { Joining } from './joining.ts';
import { leave } from './leaving.ts';
import { exportLog } from './log-export.ts';
import type { KeepLogin } from './logins.ts';
import { mend, type MendingParts, sendAgain } from './mending.ts';
import { Overview } from './overview.ts';
import { VERSION } from './package-root.ts';
import { refuseOwnFiles, subfolders, typedFolder } from './places.ts';
import { Preferences } from './preferences.ts';
import { NO_PREVIEW, previewOf } from './preview.ts';
import { Run, runsElsewhere } from './runner.ts';
import { Staging } from './staging.ts';

const FRESH_MS = 200;
// Under load, showing the work takes at most a tenth of the time.
const REST_FACTOR = 10;
const CONNECTING_MS = 3000;
const SWEEP_MS = 60_000;

/** A node and all that its window may ask of it. Electron's utility process and `pitcher ui` each run one. */
export class Engine {
  readonly staging: Staging;
  readonly #home: Home;
  readonly #services: Services;
  readonly #preferences: Preferences;
  readonly #catalogue: Catalogue;
  readonly #history: History;
  readonly #drops: Drops;
  readonly #folders: Folders;
  readonly #joining: Joining;
  readonly #overview = new Overview();
  readonly #handlers: Handlers<EngineMethod>;
  readonly #sweeper: NodeJS.Timeout;
  #isAttached: boolean;
  #running: { run: Run; drops: Promise<void> } | undefined;
  #changes: Promise<unknown>;
  #latest: { snapshot: Promise<Snapshot>; freshUntil: number } | undefined;

  constructor(home: Home, services: Services, keepLogin: KeepLogin) {
    const { ledger, logs } = services;
    this.#home = home;
    this.#isAttached = runsElsewhere(home.configDir, home.stateDir);
    this.#preferences = new Preferences(home.configDir);
    this.#preferences.useProxy();
    this.#services = { ...services, totalPace: this.#preferences.totalPace };
    this.#catalogue = new Catalogue(home.configDir, ledger);
    this.staging = new Staging(home.stateDir, ledger);
    this.#history = new History(ledger, (path) => this.staging.holds(path));
    this.#drops = new Drops(ledger, home.configDir, this.#catalogue, this.#preferences);
    this.#folders = new Folders(home, this.#catalogue);
    this.#joining = new Joining({
      home,
      ledger,
      catalogue: this.#catalogue,
      folders: this.#folders,
      keepLogin,
    });
    this.#handlers = this.#define(keepLogin);
    ledger.transaction(() => arrivalsWanted(ledger).write(true));
    this.#changes = this.#restart();
    const waiting = (): string[] => this.#drops.pending.flatMap(({ paths }) => paths);
    this.#sweeper = setInterval(() => {
      this.staging
        .sweep(waiting)
        .catch((error) => logs.for('drops').warn(`cannot tidy up: ${describe(error)}`));
    }, SWEEP_MS);
  }

  /** Resolves once the flows have tried to connect, or have taken a while over it. */
  async started(): Promise<void> {
    await this.#changes;
  }

  answer(method: unknown, input: unknown): Promise<Reply> {
    return answer(ENGINE_REQUESTS, this.#handlers, method, input);
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    await this.#change(() => this.#stop());
  }

  #define(keepLogin: KeepLogin): Handlers<EngineMethod> {
    const [home, services, history] = [this.#home, this.#services, this.#history];
    const [drops, folders, joining] = [this.#drops, this.#folders, this.#joining];
    const { ledger } = services;
    const restart = (): Promise<void> => this.#restart();
    const mending: MendingParts = { services, history, drops, restart, node: () => this.#run().node };
    const changing =
      <Given, Result>(work: (input: Given) => Result | Promise<Result>) =>
      (input: Given) =>
        this.#change(() => work(input));
    return {
      snapshot: () => this.#snapshot(),
      history: (query) => history.page(query),
      journey: ({ number }) => history.journeyOf(history.post(number)),
      describeLink: async ({ link }) => {
        const broker = brokerOfLink(link);
        const { connections, problems } = await this.#snapshot();
        const labels = [
          ...connections.map(({ label }) => label),
          ...problems.map(({ connection }) => connection),
        ];
        return factsOf(
          broker,
          labels.find((label) => label === broker.label),
        );
      },
      greet: ({ link }) => greet(brokerOfLink(link)),
      join: changing((input) => joining.join(input).then(restart)),
      joinBroker: changing((input) => joining.joinBroker(input).then(restart)),
      tryAlone: changing(async ({ folder }) => {
        typedFolder(folder);
        joining.addPump();
        this.#preferences.setPaused(false);
        await restart();
        await joining.join({ link: await joining.trialLink(), folder, receive: true }, true).then(restart);
      }),
      importSr3: changing(({ from }) => importSr3(home, from)),
      renewLogin: changing((input) => this.#renew(input)),
      send: changing((input) => this.#send(input)),
      sendAgain: changing(({ number }) => sendAgain(mending, [history.post(number)])),
      readFolder: ({ name }) => folders.read(name),
      previewFolder: ({ name, form, sample }) => {
        const rules = form.rules.filter(({ pattern }) => pattern.trim() !== '');
        // The rules can be tried before the rest of the form is filled in.
        const before = name === undefined ? undefined : folders.read(name).form;
        const folder = form.direction === 'send' ? form.folder : (before?.folder ?? '~');
        if (folder.trim() === '') return NO_PREVIEW;
        const audience = before?.audience ?? { to: [], readers: [] };
        return previewOf(folders.draft(name, { ...form, rules, folder, audience }).config, ledger, sample);
      },
      saveFolder: changing((input) => folders.save(input)),
      saveConfigText: changing((input) => folders.saveText(input)),
      switchFolder: changing((input) => folders.switch(input)),
      removeFolder: changing(async ({ name }) => {
        const { config } = this.#catalogue.entry(name);
        folders.remove(name);
        if (config) await leave(services, config);
      }),
      subfolders: ({ of }) => subfolders(of),
      mend: changing(async ({ problem, remedy }) => {
        const found = (await this.#snapshot()).problems.find(({ id }) => id === problem);
        if (found?.kind === 'deserted') this.#isAttached = false;
        if (found) await mend(mending, found, remedy);
      }),
      pause: changing(({ paused }) => {
        if (this.#isAttached)
          throw new Error('another process runs the flows, so they cannot be paused here');
        this.#preferences.setPaused(paused);
        return restart();
      }),
      reconnect: changing(restart),
      changeSettings: changing(async (input) => {
        if (await this.#preferences.change(input, keepLogin)) await restart();
      }),
      exportLog: async () => exportLog(home, await this.#snapshot()),
    };
  }

  async #renew(input: Input<'renewLogin'>): Promise<void> {
    await this.#drops.redirect(input.connection, await this.#joining.renew(input));
    await this.#restart();
  }

  async #send(input: Input<'send'>): Promise<void> {
    const refuseOwn = refuseOwnFiles(this.#home);
    for (const path of input.paths) {
      if (!isAbsolute(path)) throw new Fault('folder', `${path} is not a whole path`);
      if (!this.staging.holds(path)) refuseOwn(path);
    }
    await this.#drops.add(input).catch((error) => {
      throw error instanceof ConfigError
        ? new Fault('config', error.message.replaceAll(/^post\/\S+ /gm, ''))
        : error;
    });
  }

  /** Changes take turns, and the next snapshot shows their result. */
  #change<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const done = this.#changes.then(work).finally(() => {
      this.#latest = undefined;
      this.#history.forget();
    });
    this.#changes = done.catch(() => {});
    return done;
  }

  get #isPaused(): boolean {
    return this.#preferences.paused && !this.#isAttached;
  }

  #run(): Run {
    if (!this.#running) throw new Error('Pitcher is paused; resume it first');
    return this.#running.run;
  }

  /** A fresh node connects anew, and lets no retry sit out its wait. */
  async #restart(): Promise<void> {
    await this.#stop();
    if (this.#isPaused) return;
    const run = new Run(this.#services, this.#home.configDir, this.#isAttached);
    // Subscribers here are bound first, so that they miss no drop.
    const connected = waitAtMost(CONNECTING_MS, run.flowsStarted);
    this.#running = { run, drops: connected.then(() => this.#drops.follow(run.node)) };
    await Promise.all([run.pumpStarted, connected]);
    const strayed = this.#joining.strayedTrial();
    if (strayed)
      await this.#renew(strayed).catch((error) => this.#services.logs.for('pump').warn(describe(error)));
  }

  async #stop(): Promise<void> {
    const running = this.#running;
    this.#running = undefined;
    await Promise.all([running?.run.stop(), running?.drops]);
  }

  #snapshot(): Promise<Snapshot> {
    if (this.#latest && performance.now() < this.#latest.freshUntil) return this.#latest.snapshot;
    const started = performance.now();
    const latest = { snapshot: this.#look(), freshUntil: Infinity };
    const took = (): number => performance.now() - started;
    const age = (): void =>
      void (latest.freshUntil = started + Math.max(FRESH_MS, Math.min(REST_FACTOR * took(), took() + 1000)));
    latest.snapshot.then(age, age);
    return (this.#latest = latest).snapshot;
  }

  async #look(): Promise<Snapshot> {
    const { ledger } = this.#services;
    const statuses = await readStatus(this.#home, ledger);
    const entries = this.#catalogue.entries();
    return this.#overview.of(
      {
        statuses,
        entries,
        connections: this.#catalogue.connections(entries),
        disabled: new Marks(this.#home.stateDir, 'disabled').list(),
        isDeserted:
          this.#isAttached &&
          !statuses.some(({ name, pid }) => !name.includes('#') && pid !== undefined && pid !== process.pid),
        ledger,
        history: this.#history,
        drops: this.#drops,
      },
      {
        version: VERSION,
        settings: this.#preferences.settings,
        isPaused: this.#isPaused,
        isAttached: this.#isAttached,
      },
    );
  }
}
