import { hideSecrets } from '../../src/core/config/secrets.ts';
import { refusal } from '../../src/core/errors.ts';
import { listSetAside, revive } from '../../src/core/ledger/duties.ts';
import { knownFlows } from '../../src/core/ledger/flows.ts';
import { printable } from '../../src/core/printable.ts';
import { counted, type Invocation, print } from './invocation.ts';
import { withLedger } from './ledger.ts';

export function retry(call: Invocation, names: readonly string[], all: boolean): Promise<void> {
  return withLedger(call, (ledger) => {
    if (!all && names.length === 0) {
      const list = listSetAside(ledger).map((item) => ({ ...item, error: hideSecrets(item.error) }));
      const lines = list.map(({ flow, path, error }) => printable(`${flow}  ${path}  ${error}`));
      return print(call, list, lines.length > 0 ? lines : ['nothing was given up']);
    }
    // A post's rows are kept by slot, as `post/name#0`.
    const isNamed = (flow: string, name: string): boolean => flow === name || flow.startsWith(`${name}#`);
    const flows = knownFlows(ledger).filter((flow) => all || names.some((name) => isNamed(flow.name, name)));
    const unknown = names.find((name) => !flows.some((flow) => isNamed(flow.name, name)));
    if (unknown !== undefined) throw refusal(`no flow named ${unknown} has run here`);
    const revived = ledger.transaction(() => flows.reduce((sum, { id }) => sum + revive(ledger, id), 0));
    print(call, { revived }, [`${counted(revived, 'file')} will be tried again`]);
  });
}
