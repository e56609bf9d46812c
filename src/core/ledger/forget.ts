import { type FlowRow, knownFlows } from './flows.ts';
import type { Ledger } from './ledger.ts';

/** The jobs that ran must never run again, and traces outlast their flow. */
const TABLES_OF_FLOWS = `
  SELECT tables.name FROM pragma_table_list AS tables, pragma_table_info(tables.name) AS columns
  WHERE columns.name = 'flow' AND tables.type = 'table' AND tables.name NOT IN ('jobs', 'posts')`;

/** Every name under which a config has rows: its own, those of its posts, and that of its dry runs. */
export function rowOwnersOf(ledger: Ledger, config: string): FlowRow[] {
  return knownFlows(ledger).filter(
    ({ name }) => name.replace(/(?:#k?\d+)?(?: \(dry run\))?$/, '') === config,
  );
}

/** Makes flows start afresh: what they have seen, and what they still owe, is gone. */
export function forgetFlows(ledger: Ledger, flows: readonly FlowRow[]): void {
  ledger.transaction(() => {
    for (const { name: table } of ledger.all<{ name: string }>(TABLES_OF_FLOWS))
      for (const { id } of flows) ledger.run(`DELETE FROM ${table} WHERE flow = ?`, id);
  });
}
