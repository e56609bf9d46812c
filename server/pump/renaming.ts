import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { flowId, NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';

/** After a change of `name`, or of the host name that it defaults to, its users keep their paths and queues. */
export function takeName(ledger: Ledger, { name, brokers }: PumpConfig): void {
  const note = new Note<string>(ledger, NODE, 'pump name');
  const former = note.read();
  if (former === name) return;
  ledger.transaction(() => {
    note.write(name);
    if (former === undefined) return;
    const ends = [`@${former}`, `@${name}`];
    const isOurs = (origin: string): string => `substr(${origin}, -length(?1)) = ?1`;
    const renamed = (origin: string): string => `substr(${origin}, 1, length(${origin}) - length(?1)) || ?2`;
    const ofTrail = "(trail ->> 'origin')";
    ledger.run(
      `UPDATE paths SET origin = ${renamed('origin')} WHERE ${isOurs('origin')} AND flow = ?3`,
      ...ends,
      flowId(ledger, 'pump'),
    );
    ledger.run(
      `UPDATE holdings SET trail = json_set(trail, '$.origin', ${renamed(ofTrail)}) WHERE ${isOurs(ofTrail)}`,
      ...ends,
    );
    if (brokers.length > 0) return;
    // The name starts those of its queues, and of the exchange for restricted files.
    const starts = [`pump.${former}.`, `pump.${name}.`];
    ledger.run(
      `UPDATE OR IGNORE bus_queues SET name = ?2 || substr(name, length(?1) + 1),
         bindings = replace(bindings, '"exchange":"' || ?1, '"exchange":"' || ?2)
       WHERE substr(name, 1, length(?1)) = ?1`,
      ...starts,
    );
    ledger.run(`UPDATE parties SET party = replace(party, '"queue":"' || ?1, '"queue":"' || ?2)`, ...starts);
  });
}
