import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import type { Announcement } from '../../src/core/message/announcement.ts';
import { prefixFor } from '../../src/core/message/bundle-path.ts';
import { idOf } from '../../src/core/message/identity.ts';
import { permits, scopeOf, scopeOfKey } from '../../src/core/message/scope.ts';
import { isSegment, SEGMENT_TOPIC } from '../../src/core/message/segment.ts';
import { topicOf, wireTopic } from '../../src/core/message/topic.ts';
import { eventOf, type ReportOutbox } from '../../src/core/tracking/report-outbox.ts';
import {
  type Presence,
  REPORT,
  type ReportBatch,
  type ReportEvent,
  settles,
  type Trail,
  trailOf,
  type Voice,
} from '../../src/core/tracking/report.ts';
import { MONTH_MS } from './exchanges.ts';
import { type Holding, type Holdings } from './holdings.ts';
import type { PieceTrail } from './pieces.ts';
import type { Audience, Member, Registry } from './registry.ts';

const CARRIED_SAVED_MS = 3_600_000;
const WRITE_OFF_SLICE = 2000;
const LOSSES_REMEMBERED = 10_000;
const PRESENCE_CODES: Readonly<Record<Presence, number>> = {
  up: REPORT.started,
  stopped: REPORT.stopped,
  dropped: REPORT.dropped,
};
const PRESENCE_TEXTS: Readonly<Record<Presence, string>> = {
  up: 'started',
  stopped: 'stopped',
  dropped: 'dropped: it fell silent',
};

interface Acceptance {
  readonly voice: Voice;
  /** When each trail was last noted as carried by this audience. */
  readonly trails: Map<string, number>;
}

/** What the pump says of files and flows, and what it makes of what others say. All of it joins the current commit group. */
export class Accounts {
  readonly #ledger: Ledger;
  readonly #config: PumpConfig;
  readonly #registry: Registry;
  readonly #holdings: Holdings;
  readonly #outbox: ReportOutbox;
  readonly #voice: Voice;
  readonly #toldOfPieces = new Set<string>();
  readonly #acceptances = new WeakMap<Audience, Acceptance>();

  constructor(
    ledger: Ledger,
    config: PumpConfig,
    registry: Registry,
    holdings: Holdings,
    outbox: ReportOutbox,
  ) {
    this.#ledger = ledger;
    this.#config = config;
    this.#registry = registry;
    this.#holdings = holdings;
    this.#outbox = outbox;
    this.#voice = { leg: [], node: config.name, user: config.name };
    registry.onPresence = (member) => this.#tellPresence(member);
    registry.onForget = (member) => void this.#writeOff(member).catch(() => {});
  }

  /** `message` is as the pump announces it. `firstTakers` were owed the first of its pieces. */
  accepted(message: Announcement, shelf: string, sender: string, firstTakers?: readonly number[]): void {
    const trail = trailOf(message);
    if (!trail) return;
    const scope = scopeOf(message);
    const audience = this.#registry.audienceOf(
      topicOf(prefixFor(message.relPath, 'v03'), message.relPath),
      scope,
    );
    const { voice, trails } = this.#acceptanceFor(audience);
    const json = JSON.stringify(trail);
    this.#holdings.add(
      {
        relPath: message.relPath,
        id: idOf(message),
        size: message.segment ? 0 : (message.size ?? 0),
        trail: json,
        shelf,
        sender,
      },
      audience.ids,
    );
    if (message.segment) this.#tellLeftOut(message, trail, firstTakers);
    const text =
      scope && audience.ids.length === 0 ? 'accepted, but no flow here is in its scope' : 'accepted';
    if (trail.back.at(-1)) this.#outbox.add([trail, voice, eventOf(message, REPORT.accepted, text)]);
    const now = Date.now();
    if (now - (trails.get(json) ?? 0) < CARRIED_SAVED_MS) return;
    trails.set(json, now);
    void this.#ledger.commit(() => {
      for (const id of audience.ids) this.#ledger.run('REPLACE INTO carried VALUES (?, ?, ?)', id, json, now);
      this.#ledger.run('DELETE FROM carried WHERE updated < ?', now - MONTH_MS);
    });
  }

  /** The flows that are owed a file: those that take it in segments, and the others. */
  readersOf(message: Announcement): { takers: readonly number[]; others: Member[] } {
    const [topic, scope] = [topicOf(prefixFor(message.relPath, 'v03'), message.relPath), scopeOf(message)];
    const takers = this.#registry.audienceOf(wireTopic(`${SEGMENT_TOPIC}.${topic}`), scope).ids;
    const others = new Set(this.#registry.audienceOf(topic, scope).ids).difference(new Set(takers));
    return {
      takers,
      others: others.size > 0 ? [...this.#registry.members].filter(({ id }) => others.has(id)) : [],
    };
  }

  /** Any other outcome of a file at the pump itself. */
  turnedDown(message: Announcement, relPath: string, code: number, text: string): void {
    const trail = trailOf(message);
    if (trail?.back.at(-1)) this.#outbox.add([trail, this.#voice, eventOf(message, code, text, relPath)]);
  }

  /** A flow is not given a file after all, since its reach has changed. */
  withheld(member: Member, message: Announcement): void {
    if (isSegment(message))
      return void this.#holdings.confirm(member.id, [
        eventOf(message, REPORT.receipt, `${message.segment.index}`),
      ]);
    const holding = this.#holdings.copiesOf(message.relPath).find(({ id }) => id === idOf(message));
    if (!holding || !this.#holdings.creditorsOf(holding).includes(member.registration.key)) return;
    this.#tell(holding, voiceOf(member), REPORT.filteredOut, 'it leads to no pump in its scope');
    void this.#holdings.confirm(member.id, [[holding.id, holding.relPath]]);
  }

  pulled({ relPath, shelf }: Pick<Holding, 'relPath' | 'shelf'>, address: string, user = 'anonymous'): void {
    const holding = this.#holdings.at(relPath, shelf);
    if (holding)
      this.#tell(holding, { leg: [`pulled by ${address}`], node: address, user }, REPORT.pulled, 'pulled');
  }

  /** A file has left the spool, so those who had not taken it never will. */
  removed(holding: Holding, why: string): void {
    for (const key of this.#holdings.creditorsOf(holding)) {
      const member = this.#registry.member(key);
      if (member)
        this.#tell(
          holding,
          voiceOf(member),
          REPORT.abandoned,
          `${this.#config.name} removed it before it was taken: ${why}`,
        );
    }
  }

  /**
   * Takes reports from a registered flow, and resolves once they are durable. The login names the
   * reporter. Only another pump is believed about places beyond it, and only below its own leg.
   */
  hear(member: Member, batches: readonly ReportBatch[], isPump: boolean): Promise<void> {
    const own = voiceOf(member);
    for (const batch of this.#holdings.hasShelves
      ? batches.map((each) => this.#inScope(each, member))
      : batches) {
      const { origin, route, back, leg } = batch;
      const isBeyond = isPump && route.length > back.length;
      if (leg.length > 0) {
        if (isBeyond) this.#outbox.add({ ...batch, leg: [...own.leg, ...leg] });
        continue;
      }
      const heard = batch.events.flatMap((event) => ownEvent(event, isBeyond));
      this.#holdings
        .confirm(
          member.id,
          heard.filter(([, , code]) => settles(code)),
        )
        .catch(() => {});
      const { receipts, events } = Object.groupBy(heard, ([, , code]) =>
        code === REPORT.receipt ? 'receipts' : 'events',
      );
      // With no return address they reach only the pump's other nodes.
      if (receipts && this.#config.brokers.length > 0)
        this.#outbox.add({ origin, route, back: [''], ...own, events: receipts });
      if (!events) continue;
      if (isBeyond) this.#outbox.add({ ...batch, ...own, node: route.at(-1) ?? own.node, events });
      else this.#outbox.add({ origin, route: route.slice(0, back.length), back, ...own, events });
    }
    return this.#ledger.commit(() => {});
  }

  /** A file has passed in pieces, so those who were not sent them all cannot have it from here. */
  #tellLeftOut(message: Announcement, trail: Trail, firstTakers: readonly number[] | undefined): void {
    const tell = (member: Member, code: number, why: string): void => {
      const text = `${this.#config.name} had no room for all of it, and this flow ${why}`;
      this.#outbox.add([trail, voiceOf(member), eventOf(message, code, text)]);
    };
    const { takers, others } = this.readersOf(message);
    for (const member of others) {
      tell(member, REPORT.tooLarge, 'takes only whole files');
      void this.#holdings.confirm(member.id, [[idOf(message), message.relPath]]);
    }
    const late = new Set(takers).difference(new Set(firstTakers ?? takers));
    for (const member of this.#registry.members)
      if (late.has(member.id))
        tell(member, REPORT.abandoned, 'joined after it began; a re-post brings the rest');
  }

  /** Nobody reports on a file that they may not have. */
  #inScope(batch: ReportBatch, { registration }: Member): ReportBatch {
    const pump = this.#config.name.toLowerCase();
    const isBarred = ({ shelf }: Holding): boolean => {
      const scope = scopeOfKey(shelf);
      return scope !== undefined && !permits(scope, registration, pump);
    };
    const events = batch.events.filter(([id, relPath]) => {
      const copies = this.#holdings.copiesOf(relPath).filter((copy) => copy.id === id);
      return copies.length === 0 || !copies.every(isBarred);
    });
    return { ...batch, events };
  }

  #tell({ id, relPath, trail }: Holding, voice: Voice, code: number, text: string): void {
    const { file, ...way } = JSON.parse(trail) as PieceTrail;
    // The loss of many pieces is one piece of news.
    const news = file && `${id} ${file.relPath} ${voice.leg.join()}`;
    if (news !== undefined && this.#toldOfPieces.has(news)) return;
    if (this.#toldOfPieces.size >= LOSSES_REMEMBERED) this.#toldOfPieces.clear();
    if (news !== undefined) this.#toldOfPieces.add(news);
    this.#outbox.add([way, voice, [id, file?.relPath ?? relPath, code, Date.now(), text]]);
  }

  /** A flow is registered no more, so its sources would otherwise wait for it for ever. */
  async #writeOff(member: Member): Promise<void> {
    const voice = voiceOf(member);
    const text = `it is no longer registered at ${this.#config.name}`;
    for (let after = 0; ;) {
      // Files that were accepted a moment ago are only then on record as owed.
      await this.#ledger.commit(() => {});
      const owed = this.#holdings.owedTo(member.id, after, WRITE_OFF_SLICE);
      if (owed.length === 0) return;
      for (const holding of owed) this.#tell(holding, voice, REPORT.abandoned, text);
      after = owed.at(-1)?.number ?? after;
    }
  }

  #tellPresence(member: Member): void {
    const { state } = member.registration;
    const event: ReportEvent = ['', '', PRESENCE_CODES[state], Date.now(), PRESENCE_TEXTS[state]];
    for (const { trail } of this.#ledger.all<{ trail: string }>(
      'SELECT trail FROM carried WHERE party = ?',
      member.id,
    )) {
      this.#outbox.add([JSON.parse(trail) as Trail, voiceOf(member), event]);
    }
  }

  #acceptanceFor(audience: Audience): Acceptance {
    let acceptance = this.#acceptances.get(audience);
    if (acceptance) return acceptance;
    acceptance = {
      voice: { ...this.#voice, owed: audience.parties, deadman: this.#config.deadman },
      trails: new Map(),
    };
    this.#acceptances.set(audience, acceptance);
    return acceptance;
  }
}

function voiceOf({ registration: { key, node, user } }: Member): Voice {
  return { leg: [key], node, user };
}

/** Presence and pulls are the pump's to tell, and an end point accepts nothing for others. */
function ownEvent(event: ReportEvent, isPump: boolean): ReportEvent[] {
  const [id, relPath, code, time] = event;
  if (id === '' || code <= REPORT.pulled || code === REPORT.dropped) return [];
  return [code === REPORT.accepted && !isPump ? [id, relPath, REPORT.delivered, time, 'delivered'] : event];
}
