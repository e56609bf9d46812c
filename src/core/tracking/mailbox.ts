import { randomBytes } from 'node:crypto';
import { NODE, Note } from '../ledger/flows.ts';
import type { Ledger } from '../ledger/ledger.ts';

/** Names this ledger at pumps, so that two computers with one link each get their own files' reports. */
export function mailboxOf(ledger: Ledger): string {
  const note = new Note<string>(ledger, NODE, 'mailbox');
  return (
    note.read() ??
    ledger.transaction(() => {
      const name = note.read() ?? randomBytes(6).toString('hex');
      note.write(name);
      return name;
    })
  );
}
