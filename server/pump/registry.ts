import { hash } from 'node:crypto';
import type { Subscription } from '../../src/core/bus/bus.ts';
import type { Binding } from '../../src/core/config/flow-config.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { permits, type Recipient, type Scope } from '../../src/core/message/scope.ts';
import { topicMatcher } from '../../src/core/message/topic.ts';
import type { Party, Presence } from '../../src/core/tracking/report.ts';

const SILENCE_MS = 15_000;
const SEEN_SAVED_MS = 3_600_000;
const TOPICS_KEPT = 10_000;

type QueueNames = Pick<Subscription, 'queue' | 'formerQueues'>;

export interface Registration extends Party, Recipient {
  readonly queue: string;
  readonly bindings: readonly Binding[];
  /** It is forgotten, as its queue is, after this long away. 0 is never. */
  readonly expireMs: number;
  readonly seen: number;
  /** The node of this pump that it last connected to. */
  readonly home: string;
  /** One of this node's own flows, which its other nodes need not know of. */
  readonly isOwn: boolean;
}

export interface Member {
  readonly id: number;
  registration: Registration;
  matchers: ((topic: string) => boolean)[];
  sessions: number;
  savedAt: number;
}

/** The flows that are owed a file. Equal audiences are one object until a registration changes. */
export interface Audience {
  readonly ids: readonly number[];
  readonly parties: readonly Party[];
}

export interface Joining extends Recipient {
  readonly node: string;
  readonly subscription: Subscription;
  readonly isOwn: boolean;
}

export interface Membership {
  readonly member: Member;
  leave(how: Exclude<Presence, 'up'>): void;
}

export function partyOf({ key, user, node, state }: Party): Party {
  return { key, user, node, state };
}

/** The flows that read from the pump, and whether each is there. */
export class Registry {
  /** Told when a flow starts, stops or drops. */
  onPresence: (member: Member) => void = () => {};
  /** Told when a flow is no longer waited for. */
  onForget: (member: Member) => void = () => {};
  /** Told when a flow is registered or changes in any way. */
  onChange: () => void = () => {};
  readonly #ledger: Ledger;
  readonly #home: string;
  readonly #pump: string;
  readonly #members = new Map<string, Member>();
  readonly #byTopic = new Map<string, Audience>();
  readonly #byIds = new Map<string, Audience>();
  readonly #startedAt = Date.now();

  constructor(ledger: Ledger, home: string, pump: string) {
    this.#pump = pump.toLowerCase();
    this.#ledger = ledger;
    this.#home = home;
    for (const { id, party } of ledger.all<{ id: number; party: string }>('SELECT id, party FROM parties')) {
      this.#adopt(id, JSON.parse(party) as Registration);
    }
  }

  get members(): Iterable<Member> {
    return this.#members.values();
  }

  member(key: string): Member | undefined {
    return this.#members.get(key);
  }

  /** Flows that share a queue are one party. One whose queue is renamed stays the same party. */
  join({ user, reaches, node, subscription, isOwn }: Joining): Membership {
    const { queue, bindings, expireMs } = subscription;
    const key =
      this.#readerOf(subscription)?.registration.key ?? hash('sha256', queue, 'base64url').slice(0, 11);
    const member = this.#put({
      key,
      user,
      reaches,
      node,
      state: 'up',
      queue,
      bindings,
      expireMs,
      seen: Date.now(),
      home: this.#home,
      isOwn,
    });
    member.sessions++;
    let present = true;
    const leave = (state: Presence): void => {
      if (present && --member.sessions === 0 && this.#members.get(key) === member) {
        this.#put({ ...member.registration, state, seen: Date.now() });
      }
      present = false;
    };
    return { member, leave };
  }

  /** For a flow that no longer reports, and so must not be waited for. */
  withdraw(subscription: QueueNames): void {
    const member = this.#readerOf(subscription);
    if (member?.sessions === 0) this.#forget(member);
  }

  /** Takes in what another node of this pump knows, where that is newer. */
  merge(theirs: readonly Registration[]): void {
    for (const registration of theirs) {
      const member = this.#members.get(registration.key);
      if (!member || (member.sessions === 0 && registration.seen > member.registration.seen))
        this.#put(registration);
    }
  }

  audienceOf(topic: string, scope: Scope | undefined): Audience {
    const cacheKey = scope ? `${topic}\0${scope.key}` : topic;
    let audience = this.#byTopic.get(cacheKey);
    if (audience) return audience;
    const members = [...this.#members.values()].filter(
      ({ matchers, registration }) =>
        (!scope || permits(scope, registration, this.#pump)) && matchers.some((matches) => matches(topic)),
    );
    const ids = members.map(({ id }) => id);
    audience = this.#byIds.get(ids.join()) ?? {
      ids,
      parties: members.map(({ registration }) => partyOf(registration)),
    };
    if (this.#byTopic.size >= TOPICS_KEPT) this.#byTopic.clear();
    this.#byIds.set(ids.join(), audience);
    this.#byTopic.set(cacheKey, audience);
    return audience;
  }

  /** Notes who is still there, drops who is silent, and forgets who is gone for good. Returns the unwanted. Call it every second. */
  review(isWanted: (registration: Registration) => boolean, now = Date.now()): Registration[] {
    const unwanted: Registration[] = [];
    for (const member of this.#members.values()) {
      const { registration } = member;
      const away = now - Math.max(registration.seen, this.#startedAt);
      const expired = registration.expireMs > 0 && away > registration.expireMs;
      // The pump's own flows join a little after it starts.
      const isStarting = registration.isOwn && away <= SILENCE_MS;
      if (member.sessions > 0) this.#put({ ...registration, seen: now });
      else if (expired) this.#forget(member);
      else if (!isStarting && !isWanted(registration)) {
        this.#forget(member);
        unwanted.push(registration);
      } else if (registration.state === 'up' && away > SILENCE_MS)
        this.#put({ ...registration, state: 'dropped' });
    }
    return unwanted;
  }

  #readerOf({ queue, formerQueues }: QueueNames): Member | undefined {
    const members = [...this.#members.values()];
    const reading = (name: string): Member | undefined =>
      members.find(({ registration }) => registration.queue === name);
    return reading(queue) ?? formerQueues.map(reading).find((former) => former?.sessions === 0);
  }

  #put(registration: Registration): Member {
    const { key, state, seen } = registration;
    const json = JSON.stringify(registration);
    const known = this.#members.get(key);
    const before = known?.registration;
    const member =
      known ??
      this.#adopt(
        Number(this.#ledger.run('REPLACE INTO parties VALUES (NULL, ?, ?)', key, json).lastInsertRowid),
        registration,
      );
    const changed = !before || JSON.stringify({ ...before, seen }) !== json;
    member.registration = registration;
    if (changed || seen - member.savedAt > SEEN_SAVED_MS) {
      member.savedAt = seen;
      void this.#ledger.commit(() =>
        this.#ledger.run('UPDATE parties SET party = ? WHERE id = ?', json, member.id),
      );
    }
    if (changed) {
      member.matchers = matchersOf(registration);
      this.#changed();
    }
    if (before && before.state !== state) this.onPresence(member);
    return member;
  }

  #adopt(id: number, registration: Registration): Member {
    const member = {
      id,
      registration,
      matchers: matchersOf(registration),
      sessions: 0,
      savedAt: registration.seen,
    };
    this.#members.set(registration.key, member);
    return member;
  }

  #forget(member: Member): void {
    const { id, registration } = member;
    this.onForget(member);
    this.#members.delete(registration.key);
    this.#changed();
    void this.#ledger.commit(() => {
      this.#ledger.run('DELETE FROM parties WHERE id = ?', id);
      this.#ledger.run('DELETE FROM carried WHERE party = ?', id);
    });
  }

  #changed(): void {
    this.#byTopic.clear();
    this.#byIds.clear();
    this.onChange();
  }
}

function matchersOf({ bindings }: Registration): Member['matchers'] {
  return bindings.map(({ pattern }) => topicMatcher(pattern));
}
