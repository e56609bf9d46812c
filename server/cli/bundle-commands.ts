import { dirname } from 'node:path';
import { versionText } from '../../src/core/bundles/bundle.ts';
import {
  defaultKeyFile,
  ensureKey,
  prepare,
  readBundleFiles,
  readKey,
} from '../../src/core/bundles/publishing.ts';
import { rollCall, type Standing } from '../../src/core/bundles/roll-call.ts';
import { formatLink } from '../../src/core/config/broker-url.ts';
import { listFlowConfigs, loadFlowConfig } from '../../src/core/config/load.ts';
import { naming } from '../../src/core/config/option-table.ts';
import { scopeOptions } from '../../src/core/config/scope-options.ts';
import { refusal } from '../../src/core/errors.ts';
import type { Home } from '../../src/core/home.ts';
import { post } from '../../src/core/node/posts.ts';
import { printable } from '../../src/core/printable.ts';
import { columns, counted, type Invocation, print } from './invocation.ts';
import { waitForDelivery } from './post-wait.ts';
import { withServices } from './running.ts';
import { stopSignal } from './signals.ts';
import { withReports } from './trace.ts';

const LOG = { logLevel: 'warning', logJson: false, logRotateCount: 0 } as const;
const STATES: Readonly<Record<Standing['state'], string>> = {
  current: 'up to date',
  waiting: 'has not answered',
  refused: 'refused',
  untrusted: 'does not trust the key',
};

export interface PublishFlags {
  readonly to?: string;
  readonly via?: string;
  readonly key?: string;
  readonly wait?: boolean;
}

export function keygen(call: Invocation, file = defaultKeyFile(call.home)): void {
  const key = ensureKey(file);
  process.stderr.write(`The signing key is in ${file}. Put this line in each node's default.conf:\n`);
  print(call, { key, file }, [`trustConfigKey ${key}`]);
}

function onlyLink(home: Home): string {
  const links = listFlowConfigs(home.configDir).flatMap((name) => {
    const broker = /^(?:post|watch)\//.test(name) ? loadFlowConfig(name, home).output?.broker : undefined;
    return broker?.kind === 'link' ? formatLink(broker) : [];
  });
  const [link, ...others] = new Set(links);
  if (link === undefined || others.length > 0)
    throw refusal('say which pump to publish through, with --via LINK');
  return link;
}

export async function publish(call: Invocation, dir: string, flags: PublishFlags): Promise<void> {
  const { home } = call;
  const key = readKey(flags.key ?? defaultKeyFile(home));
  const { to: scope } = flags;
  const to = scope === undefined ? [] : naming('--to', () => scopeOptions.to.type.parse(scope, []));
  const [files, link, signal] = [readBundleFiles(dir), flags.via ?? onlyLink(home), stopSignal()];
  await withServices(call, LOG, undefined, async (services) => {
    const { version, file, config } = prepare(home, services.ledger, key, link, { to, files });
    const broker = config.output?.broker;
    if (broker?.kind !== 'link') throw refusal('--via takes a pitcher:// link');
    const { failed, unsent, sent } = await post(services, { config, paths: [dirname(file)] }, signal);
    if (failed > 0) throw refusal('the pump did not take the bundle');
    if (unsent !== undefined)
      throw refusal(
        `the bundle is not sent yet, and goes with a running node or the next publish: ${unsent}`,
      );
    const outcome = flags.wait ? await waitForDelivery(services, broker, sent, signal) : undefined;
    const nodes =
      outcome && (await rollCall(services.ledger, home.stateDir)).filter((each) => each.sent === version);
    const heading = `published ${versionText(version)}, with ${counted(Object.keys(files).length, 'file')}`;
    print(call, { version: versionText(version), files: Object.keys(files), nodes: nodes?.map(jsonOf) }, [
      heading,
      ...(nodes ? table(nodes) : []),
    ]);
    if (outcome && !outcome.allDelivered) process.exitCode = 1;
  });
}

export function status(call: Invocation): Promise<void> {
  return withReports(call, async (_, ledger) => {
    const nodes = await rollCall(ledger, call.home.stateDir);
    print(call, nodes.map(jsonOf), table(nodes));
  });
}

function jsonOf({ runs, sent, ...rest }: Standing): object {
  return { ...rest, runs: runs === undefined ? null : versionText(runs), sent: versionText(sent) };
}

function table(nodes: readonly Standing[]): string[] {
  if (nodes.length === 0) return ['no node has been sent a bundle from here'];
  const rows = nodes.map(({ user, node, pump, runs, state, reason }) => [
    `${user}@${node}`,
    pump,
    runs === undefined ? '-' : versionText(runs),
    STATES[state] + (reason === undefined ? '' : `: ${reason}`),
  ]);
  return columns([['NODE', 'PUMP', 'RUNS', 'LATEST BUNDLE'], ...rows]).map(printable);
}
