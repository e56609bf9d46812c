import { pause } from '../../src/core/async/waiting.ts';
import { hideSecrets } from '../../src/core/config/secrets.ts';
import type { PumpStatus } from '../../src/core/flow/flow.ts';
import { type FlowStatus, readStatus } from '../../src/core/node/status.ts';
import { printable } from '../../src/core/printable.ts';
import { byteSize, timeSpan } from './figures.ts';
import { columns, type Invocation, print } from './invocation.ts';
import { withLedger } from './ledger.ts';
import { transferBars } from './progress-bars.ts';
import { stopSignal } from './signals.ts';

const HEADINGS = [
  'FLOW',
  'STATE',
  'FILES/S',
  'DATA/S',
  'LAG',
  'DELIVERED',
  'ANNOUNCED',
  'SKIPPED',
  'WAITING',
  'UNSENT',
  'SET ASIDE',
];
const WATCH_MS = 1000;
const READERS_SHOWN = 20;

function row({ name, state, rates, counts, waiting, unsent, setAside }: FlowStatus): string[] {
  const lag = rates?.lagSeconds === undefined ? undefined : timeSpan(rates.lagSeconds * 1000);
  const speeds = [rates?.filesPerSecond.toFixed(1), rates && byteSize(Math.round(rates.bytesPerSecond)), lag];
  const figures = [
    ...speeds,
    counts?.delivered,
    counts?.announced,
    counts?.skipped,
    waiting,
    unsent,
    setAside,
  ];
  return [printable(name), state, ...figures.map((figure) => String(figure ?? '-'))];
}

function notes({ name, state, reason, lastError, concerns = [] }: FlowStatus): string[] {
  const lines = [
    reason && `${name} is ${state}: ${reason}`,
    concerns.length > 0 && `${name} is ${concerns.join(', ')}`,
    lastError && `${name}, last error: ${lastError}`,
  ];
  return lines.flatMap((line) => (line ? printable(line) : []));
}

function pumpLines({ url, heldBytes, spoolMax, readers }: PumpStatus): string[] {
  const shown = readers.toSorted((one, other) => other.owed - one.owed).slice(0, READERS_SHOWN);
  const rows = shown.map(({ user, node, state, owed }) => [
    printable(`${user}@${node}`),
    state,
    String(owed),
  ]);
  return [
    `the pump at ${url} holds ${byteSize(heldBytes)} of at most ${byteSize(spoolMax)}`,
    ...(rows.length > 0 ? columns([['READER', 'STATE', 'OWED'], ...rows]) : []),
    ...(readers.length > shown.length ? [`and ${readers.length - shown.length} more; --json lists all`] : []),
  ];
}

function linesOf({ home }: Invocation, flows: readonly FlowStatus[]): string[] {
  if (flows.length === 0) return [`no flows: ${home.configDir} has no configs, and nothing runs`];
  const sections = [
    flows.flatMap(notes),
    transferBars(flows.flatMap(({ transfers }) => transfers ?? [])),
    flows.flatMap(({ pump }) => (pump ? pumpLines(pump) : [])),
  ];
  return [
    ...columns([HEADINGS, ...flows.map(row)]),
    ...sections.flatMap((lines) => (lines.length > 0 ? ['', ...lines] : [])),
  ];
}

/** With `watch`, shows it anew each second; with `--json` too, as one object a line. */
export function status(call: Invocation, watch = false): Promise<void> {
  return withLedger(call, async (ledger) => {
    const read = async (): Promise<FlowStatus[]> =>
      (await readStatus(call.home, ledger)).map((flow) => ({
        ...flow,
        reason: flow.reason && hideSecrets(flow.reason),
        lastError: flow.lastError && hideSecrets(flow.lastError),
      }));
    if (!watch) {
      const flows = await read();
      return print(call, { flows }, linesOf(call, flows));
    }
    const redraw = process.stdout.isTTY && !call.json ? (await import('log-update')).default : undefined;
    for (const signal = stopSignal(); !signal.aborted; await pause(WATCH_MS, signal)) {
      const flows = await read();
      if (redraw) redraw(linesOf(call, flows).join('\n'));
      else
        process.stdout.write(
          call.json ? `${JSON.stringify({ flows })}\n` : `${linesOf(call, flows).join('\n')}\n\n`,
        );
    }
    redraw?.done();
  });
}
