import { hash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { parseBrokerAddress } from '../../src/core/config/broker-url.ts';
import type { FlowConfig } from '../../src/core/config/flow-config.ts';
import { flowConfigFromSettings, loadFlowConfig } from '../../src/core/config/load.ts';
import { withScope } from '../../src/core/config/scope-options.ts';
import { hideSecrets } from '../../src/core/config/secrets.ts';
import { describe, refusal } from '../../src/core/errors.ts';
import type { Flow } from '../../src/core/flow/flow.ts';
import { unfinished } from '../../src/core/ledger/flows.ts';
import { recogniseLink } from '../../src/core/ledger/known-links.ts';
import { ConfigKeeper, keepsRunning } from '../../src/core/node/config-keeper.ts';
import { counted, type Invocation } from './invocation.ts';
import { withLedger } from './ledger.ts';
import { postPaths, type ScopeFlags } from './post.ts';
import { runNode } from './running.ts';

const FLUSH_PATIENCE_MS = 10_000;

export async function foreground(call: Invocation, name: string): Promise<void> {
  const config = loadFlowConfig(name, call.home);
  if (keepsRunning(config)) await runFlow(call, config, name, config.name);
  else await postPaths(call, name, []);
}

/** `watch DIR --via LINK` and `subscribe DIR --via LINK`. */
export async function viaLink(
  call: Invocation,
  component: 'watch' | 'subscribe',
  dir: string,
  pasted: string,
  scope: ScopeFlags = {},
): Promise<void> {
  // Every user of this computer can read a command line.
  process.title = hideSecrets(['pitcher', ...process.argv.slice(2)].join(' '));
  const folder = resolve(dir);
  const link = pasted.trim();
  checkLink(link);
  const name = await nameFor(call, folder, link);
  const settings =
    component === 'watch'
      ? ([
          ['post_broker', link],
          ['path', folder],
          ['post_on_start', 'on'],
        ] as const)
      : ([
          ['broker', link],
          ['queueShare', '${RAND8}'],
          ['directory', folder],
          ['mirror', 'on'],
        ] as const);
  const config = withScope(flowConfigFromSettings(component, name, settings, call.home), scope);
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false && component === 'subscribe')
    throw refusal(`cannot receive into ${folder}: it is not a folder`);
  if (component === 'subscribe') mkdirSync(folder, { recursive: true });
  await runFlow(
    call,
    config,
    undefined,
    component === 'watch' ? `watching ${folder}` : `receiving into ${folder}`,
  );
}

/** It outlasts a new secret or address, so that a later run resumes the same queue and ledger rows. */
async function nameFor(call: Invocation, folder: string, link: string): Promise<string> {
  // Through a config, since the secret may be in credentials.conf.
  const broker = flowConfigFromSettings('subscribe', 'via', [['broker', link]], call.home).input?.broker;
  let key = '';
  await withLedger(call, (ledger) => {
    if (broker) ({ key } = ledger.transaction(() => recogniseLink(ledger, '--via', broker)));
  });
  const stem = basename(folder)
    .replaceAll(/[^\w-]/g, '_')
    .slice(0, 40);
  return `${stem}-${hash('sha256', `${folder} ${key}`).slice(0, 8)}`;
}

function checkLink(link: string): void {
  try {
    if (parseBrokerAddress(link).scheme === 'pitcher') return;
  } catch (error) {
    throw refusal(`--via ${describe(error)}`);
  }
  throw refusal('--via takes a pitcher:// link; for a broker, write a config');
}

/** `source` names the config file to follow, if there is one. */
function runFlow(
  call: Invocation,
  config: FlowConfig,
  source: string | undefined,
  details: string,
): Promise<void> {
  return runNode(call, config.options, config.name, async (run) => {
    const { node } = run;
    const finished = Promise.withResolvers<Flow>();
    const ready = Promise.withResolvers<void>();
    const started = (flow: Flow): void => {
      void flow.finished().then(() => finished.resolve(flow));
      void Promise.all([flow.gatherer?.ready, flow.firstAttempt()]).then(([, failure]) => {
        if (failure?.policy !== 'refuse') ready.resolve();
      });
    };
    const flow = await node.add(config);
    const failure = await flow.firstAttempt();
    if (failure?.policy === 'refuse') throw failure;
    void ready.promise.then(() => run.ready(details));
    if (source === undefined) started(flow);
    else {
      const keeper = new ConfigKeeper(node, call.home.configDir, () => [source], started);
      keeper.keep(source, flow);
      void keeper.follow();
    }
    const done = await Promise.race([finished.promise, once(node.stopping, 'abort').then(() => undefined)]);
    const unsent = await done?.flush(
      config.options.retryEmptyBeforeExit ? Infinity : FLUSH_PATIENCE_MS,
      node.stopping,
    );
    if (unsent !== undefined)
      throw refusal(`some announcements wait in the ledger for the next run: ${unsent}`);
    if (done) await requireAllDone(done);
  });
}

/** A script must be able to tell from the exit status that files are missing. */
async function requireAllDone(flow: Flow): Promise<void> {
  await flow.stop();
  const { ledger, id, activity } = flow.context;
  const { failed } = activity.counts;
  const { waiting } = unfinished(ledger, id);
  const causes = [
    failed > 0 && `${counted(failed, 'file')} failed`,
    waiting > 0 && `left in the ledger for the next run: ${counted(waiting, 'file')}`,
  ].filter(Boolean);
  if (causes.length > 0) throw refusal(causes.join('; '));
}
