import { hash } from 'node:crypto';
import type { Broker } from '../config/flow-config.ts';
import { NODE, Note } from './flows.ts';
import type { Ledger } from './ledger.ts';

type Login = Pick<Broker, 'user' | 'secret' | 'host' | 'port'>;

interface KnownLink {
  readonly key: string;
  readonly place: string;
  readonly secretHash: string;
}

export interface Recognition {
  /** The same for as long as the link's secret and address do not both change at once. */
  readonly key: string;
  /** Its `user@host:port` at the last run, if that was another. */
  readonly movedFrom: string | undefined;
}

export function loginAt({ user, host, port }: Login): string {
  return `${user}@${host}:${port}`;
}

/**
 * Knows a link again after a new secret or a move of its pump. `beside` are the others that are in
 * the same `use` now. Writes within the caller's transaction.
 */
export function recogniseLink(
  ledger: Ledger,
  use: string,
  link: Login,
  beside: readonly Login[] = [],
): Recognition {
  const note = new Note<KnownLink[]>(ledger, NODE, `links for ${use}`);
  const [place, secretHash] = [loginAt(link), hash('sha256', `${link.user}:${link.secret}`)];
  const taken = beside.map(loginAt);
  const known = note.read() ?? [];
  const before =
    known.find((each) => each.place === place) ??
    known.find((each) => each.secretHash === secretHash && !taken.includes(each.place));
  // The nodes of one pump come to the same key, unless one has known another pump at that place.
  const isKeyOf = (text: string): boolean =>
    known.some((each) => each.key === hash('sha256', text).slice(0, 12));
  const key = before?.key ?? hash('sha256', isKeyOf(place) ? `${place} ${known.length}` : place).slice(0, 12);
  note.write([...known.filter((each) => each !== before), { key, place, secretHash }]);
  return { key, movedFrom: before?.place === place ? undefined : before?.place };
}
