import { existsSync, globSync } from 'node:fs';
import { join } from 'node:path';
import { Fault } from '../../src/contract/contract.ts';
import type { FolderForm, Input } from '../../src/contract/requests.ts';
import { formatLink } from '../../src/core/config/broker-url.ts';
import { ConfigText, type Statement } from '../../src/core/config/config-text.ts';
import { readSettingsFile, replaceFile } from '../../src/core/config/files.ts';
import type { Broker } from '../../src/core/config/flow-config.ts';
import { expandHome } from '../../src/core/config/lines.ts';
import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import type { Home } from '../../src/core/home.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { chosenPort, linkMaker } from '../pump/address.ts';
import { Users } from '../pump/users.ts';
import type { Catalogue } from './catalogue.ts';
import type { Folders } from './folders.ts';
import { brokerOfLink, brokerOfUrl, greet } from './greeting.ts';
import { addressOf, type KeepLogin, labelOf, loginOf } from './logins.ts';
import { overlaps, typedFolder } from './places.ts';

const TRIAL_USER = 'me';
const PLAIN = {
  rules: [],
  acceptUnmatched: true,
  mirror: true,
  subtopics: [],
  audience: { to: [], readers: [] },
};

export interface JoiningParts {
  readonly home: Home;
  readonly ledger: Ledger;
  readonly catalogue: Catalogue;
  readonly folders: Folders;
  readonly keepLogin: KeepLogin;
}

/** Turns a link or a broker's address into ordinary configs. Their secrets are kept elsewhere. */
export class Joining {
  readonly #parts: JoiningParts;

  constructor(parts: JoiningParts) {
    this.#parts = parts;
  }

  /** A trial receives its own files, since nobody else is there to. */
  async join({ link, folder, receive }: Input<'join'>, isTrial = false): Promise<void> {
    const broker = brokerOfLink(link);
    const base = typedFolder(folder);
    const { canSend } = await this.#logIn(broker);
    const own = { accept: false, kind: 'sender', pattern: broker.user } as const;
    const common = { ...PLAIN, connection: broker.label };
    const inbox: FolderForm = {
      ...common,
      direction: 'receive',
      folder: join(base, 'Inbox'),
      rules: canSend && !isTrial ? [own] : [],
    };
    const outbox: FolderForm = { ...common, direction: 'send', folder: join(base, 'Outbox') };
    this.#add(broker, [...(receive || !canSend ? [inbox] : []), ...(canSend ? [outbox] : [])]);
  }

  async joinBroker({ url, password, subtopic, folder }: Input<'joinBroker'>): Promise<void> {
    const broker = brokerOfUrl(url, password);
    const subtopics = subtopic.split(/[\s,;]+/).filter(Boolean);
    const form: FolderForm = {
      ...PLAIN,
      connection: broker.label,
      direction: 'receive',
      folder: typedFolder(folder),
      subtopics,
    };
    await this.#logIn(broker);
    this.#add(broker, [form], broker.kind === 'amqp' ? 'exchange xpublic\n' : '');
  }

  /** Gives this computer a pump, unless it has one. */
  addPump(): void {
    const file = join(this.#parts.home.configDir, 'pump.conf');
    if (!existsSync(file))
      replaceFile(file, '# Loopback only, on a port that the system chooses.\nlisten 127.0.0.1:0\n');
  }

  /** The link of a new user of this computer's pump, which must have started. */
  async trialLink(): Promise<string> {
    const { home, ledger } = this.#parts;
    const makeLink = await linkMaker(loadPumpConfig(home.configDir, home.stateDir), ledger);
    const users = new Users(ledger);
    let name = TRIAL_USER;
    for (let number = 2; users.find(name); number++) name = `${TRIAL_USER}${number}`;
    return makeLink(name, users.add(name, 'source'));
  }

  /** If the trial's pump found its port taken and chose another, the connection that must follow it. */
  strayedTrial(): Input<'renewLogin'> | undefined {
    const { ledger, catalogue } = this.#parts;
    const [port, users] = [chosenPort(ledger).read(), new Users(ledger)];
    const strayed = catalogue
      .entries()
      .map(({ broker }) => broker)
      .find(
        (broker) =>
          broker?.kind === 'link' &&
          broker.host === '127.0.0.1' &&
          broker.port !== port &&
          broker.user.startsWith(TRIAL_USER) &&
          users.check(broker.user, broker.secret),
      );
    return strayed && port !== undefined
      ? { connection: strayed.label, login: formatLink({ ...strayed, port }) }
      : undefined;
  }

  /** Resolves with the connection's label, which a new link may change. */
  async renew({ connection, login }: Input<'renewLogin'>): Promise<string> {
    const broker = connection.startsWith('pitcher:') ? brokerOfLink(login) : brokerOfUrl(connection, login);
    await this.#logIn(broker);
    const { configDir } = this.#parts.home;
    for (const name of globSync(['*.inc', '{default,admin}.conf', '*/*.{conf,inc}'], { cwd: configDir })) {
      const text = new ConfigText(readSettingsFile(join(configDir, name)));
      const before = text.toString();
      for (const option of ['broker', 'post_broker']) {
        const renewed = (line: Statement): Statement =>
          labelOf(line[1] ?? '') === connection ? [option, addressOf(broker)] : line;
        text.replace([option], text.statements(option).map(renewed));
      }
      if (text.toString() !== before) replaceFile(join(configDir, name), text.toString());
    }
    return broker.label;
  }

  async #logIn(broker: Broker): ReturnType<typeof greet> {
    const { catalogue, keepLogin } = this.#parts;
    const greeting = await greet(broker);
    await keepLogin(broker.label, loginOf(broker));
    await catalogue.remember(broker.label, greeting);
    catalogue.forget();
    return greeting;
  }

  /** All of them, or none. A folder in use is refused, or its files would go to a pump that they were not meant for. */
  #add(broker: Broker, forms: readonly FolderForm[], heading = ''): void {
    const { catalogue, folders } = this.#parts;
    const taken = catalogue.entries().flatMap((entry) => entry.folders);
    for (const { folder } of forms) {
      const other = taken.find((each) => overlaps(each, expandHome(folder)));
      if (other !== undefined) throw new Fault('overlap', `${folder} overlaps ${other}`);
    }
    const drafts = forms.map((form) => folders.draft(undefined, form, addressOf(broker)));
    for (const draft of drafts) folders.prepare(draft, true);
    for (const draft of drafts) folders.write({ ...draft, text: heading + draft.text });
  }
}
