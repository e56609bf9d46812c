import { Dialer } from './dialer.ts';
import type { Account } from './servers.ts';
import { SftpSession } from './sftp-session.ts';

// OpenSSH drops connections once more than ten are logging in.
const SESSIONS_MAX = 8;
const SESSIONS_FOR_SMALL_FILES = 4;
const USERS_BEFORE_GROWING = 64;
const REGROW_MS = 300_000;

/** The connections to one account. One SSH window caps a distant connection, so busy times get several. */
export class SftpPool {
  readonly #dialer: Dialer<SftpSession>;
  readonly #stops = new Set<AbortController>();
  readonly #opening = new Set<Promise<SftpSession>>();
  #sessions: SftpSession[] = [];
  #growAfter = 0;
  #isClosed = false;

  constructor(account: Account, timeoutMs: number) {
    this.#dialer = new Dialer(account.label, async () => {
      if (this.#isClosed) throw new Error('the flow stopped');
      const stop = new AbortController();
      this.#stops.add(stop);
      stop.signal.addEventListener('abort', () => this.#stops.delete(stop));
      try {
        return await SftpSession.open(account, timeoutMs, stop);
      } catch (error) {
        stop.abort();
        throw error;
      }
    });
  }

  get sessions(): readonly SftpSession[] {
    if (this.#sessions.some(({ isOpen }) => !isOpen))
      this.#sessions = this.#sessions.filter(({ isOpen }) => isOpen);
    return this.#sessions;
  }

  /** Lends the least busy session. */
  async use<Result>(work: (session: SftpSession) => Promise<Result>): Promise<Result> {
    const session =
      this.sessions.length > 0
        ? this.sessions.reduce((best, each) => (each.users < best.users ? each : best))
        : await (this.#opening.values().next().value ?? this.#open());
    if (++session.users === USERS_BEFORE_GROWING) this.grow(SESSIONS_FOR_SMALL_FILES);
    try {
      return await work(session);
    } finally {
      session.users--;
    }
  }

  /** Opens more sessions in the background. A server that limits them is left alone for a while. */
  grow(count = SESSIONS_MAX): void {
    if (performance.now() < this.#growAfter || this.#dialer.isResting) return;
    for (let more = count - this.sessions.length - this.#opening.size; more > 0; more--)
      this.#open().catch(() => (this.#growAfter = performance.now() + REGROW_MS));
  }

  close(): void {
    this.#isClosed = true;
    for (const stop of this.#stops) stop.abort(new Error('the flow stopped'));
  }

  #open(): Promise<SftpSession> {
    const opening = this.#dialer
      .dial()
      .then((session) => {
        this.#sessions.push(session);
        return session;
      })
      .finally(() => this.#opening.delete(opening));
    this.#opening.add(opening);
    return opening;
  }
}
