import { hideSecrets } from '../../src/core/config/secrets.ts';
import { type FlowStatus, readStatus } from '../../src/core/node/status.ts';
import { printable } from '../../src/core/printable.ts';
import { columns, type Invocation, print } from './invocation.ts';
import { withLedger } from './ledger.ts';

const HEADINGS = ['FLOW', 'STATE', 'DELIVERED', 'ANNOUNCED', 'SKIPPED', 'WAITING', 'UNSENT', 'SET ASIDE'];

function row({ name, state, counts, waiting, unsent, setAside }: FlowStatus): string[] {
  const figures = [counts?.delivered, counts?.announced, counts?.skipped, waiting, unsent, setAside];
  return [printable(name), state, ...figures.map((figure) => String(figure ?? '-'))];
}

function notes({ name, state, reason, lastError }: FlowStatus): string[] {
  const lines = [
    reason && `${name} is ${state}: ${reason}`,
    lastError && `${name}, last error: ${lastError}`,
  ];
  return lines.flatMap((line) => (line ? printable(line) : []));
}

export function status(call: Invocation): Promise<void> {
  return withLedger(call, async (ledger) => {
    const flows = (await readStatus(call.home, ledger)).map((flow) => ({
      ...flow,
      reason: flow.reason && hideSecrets(flow.reason),
      lastError: flow.lastError && hideSecrets(flow.lastError),
    }));
    const details = flows.flatMap(notes);
    const table = [
      ...columns([HEADINGS, ...flows.map(row)]),
      ...(details.length > 0 ? ['', ...details] : []),
    ];
    print(
      call,
      { flows },
      flows.length > 0 ? table : [`no flows: ${call.home.configDir} has no configs, and nothing runs`],
    );
  });
}
