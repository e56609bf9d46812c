import { hash } from 'node:crypto';
import { dirname, resolve } from 'node:path';
import { InFlight } from '../async/in-flight.ts';
import { pause } from '../async/waiting.ts';
import type { FlowConfig } from '../config/flow-config.ts';
import { reloadFlowConfig } from '../config/load.ts';
import { describe, refusal } from '../errors.ts';
import type { Counts } from '../flow/activity.ts';
import type { FlowContext, Services } from '../flow/context.ts';
import { type Assembly, Flow, type Ownership } from '../flow/flow.ts';
import { unmoved } from '../flow/pipeline.ts';
import { assemble } from '../flow/presets.ts';
import type { TransferStatus } from '../flow/transfers.ts';
import { PostPass } from '../gather/post.ts';
import { Source } from '../gather/source.ts';
import { type FlowRow, recipeNote } from '../ledger/flows.ts';
import { tryLock } from '../ledger/lock.ts';
import type { Post } from '../ledger/posts.ts';
import type { ScopeMembers } from '../message/scope.ts';
import { type Sent, Traces } from '../tracking/trace.ts';

const PATIENCE_MS = 10_000;
const KEYED_SLOTS = 64;
const LOCK_POLL_MS = 50;
const REPOST_WINDOW = 600;
const ADOPT_MS = 1000;

const LEFT_BEHIND = `
  SELECT id, name FROM flows
  WHERE name LIKE '%#%'
    AND (EXISTS (SELECT 1 FROM outbox WHERE flow = flows.id)
      OR EXISTS (SELECT 1 FROM duties WHERE flow = flows.id AND stage = 'upload' AND due NOT NULL))`;

// One that this post recorded, or that an earlier one with its key did.
const OWN_UPLOAD = `
  SELECT 1 FROM duties WHERE flow = ?1 AND stage = 'upload' AND due NOT NULL
    AND (id > ?2 OR substr(key, 1, length(?3)) = ?3)`;

const RESTRICTED_SINCE = `
  SELECT 1 FROM posts WHERE (local_path = ? OR rel_path = ?) AND +number > ? AND scope NOT NULL AND scope IS NOT ?`;

export interface PostRequest {
  readonly config: FlowConfig;
  readonly paths: readonly string[];
  /** Makes posting the same path again harmless. */
  readonly key?: string | undefined;
  /** Given the way to read how far its large files have come. */
  readonly watch?: (transfers: () => TransferStatus[]) => void;
}

export interface PostResult extends Counts {
  readonly sent: Sent;
  /** Why some announcements are still in the ledger, to be sent by a later post or a running node. */
  readonly unsent: string | undefined;
}

/** A post is a single pass, whatever its config says of watching. */
function onePass(config: FlowConfig): FlowConfig {
  const options = { ...config.options, sleep: -1, fileAgeMin: 0 };
  return { ...config, component: 'post', input: undefined, options: { ...options, download: false } };
}

/**
 * Posts of one config run side by side in numbered slots, and each sends what a dead one left in its
 * slot. One key always gets the same slot, so its repeats take turns.
 */
async function takeSlot(
  stateDir: string,
  { config, key }: PostRequest,
  signal: AbortSignal,
): Promise<Ownership> {
  const keyed = key === undefined ? undefined : `k${hash('sha256', key, 'buffer').readUInt8() % KEYED_SLOTS}`;
  for (let slot = 0; ; slot++) {
    const name = `${config.name}#${keyed ?? slot}`;
    const lock = tryLock(stateDir, name);
    if (lock) return { name, lock };
    if (keyed) await pause(LOCK_POLL_MS, signal);
    signal.throwIfAborted();
  }
}

/** Announces files and folders, and waits until the bus or pump has them. */
export function post(services: Services, request: PostRequest, signal: AbortSignal): Promise<PostResult> {
  const { paths, key } = request;
  return runPass(services, request, signal, assemble, ({ context }, source) =>
    new PostPass(context, source, key).run(paths),
  );
}

/** Announces files again, as they are now, each under the path that it had and with a new id. */
export function repost(
  services: Services,
  config: FlowConfig,
  posts: readonly Post[],
  signal: AbortSignal,
): Promise<PostResult> {
  const asPlaced = async (context: FlowContext): Promise<Assembly> => ({
    ...(await assemble(context)),
    place: unmoved,
  });
  return runPass(services, { config, paths: [] }, signal, asPlaced, async ({ context }, source) => {
    const inFlight = new InFlight();
    const again = async ({ number, localPath, relPath, key, scope }: Post): Promise<void> => {
      // What the file holds now may be for those others alone.
      if (services.ledger.get(RESTRICTED_SINCE, localPath, relPath, number, scope))
        throw refusal(
          'it has since been posted for others; "pitcher post" sends it in the scope that you give',
        );
      const address = {
        ...source.addressOf(localPath, dirname(localPath)),
        relPath: relPath.slice(relPath.indexOf('/') + 1),
      };
      await source.announce(address, await source.describe(localPath, 'file'), {
        extra: { repost: true, key: key ?? undefined, ...(JSON.parse(scope ?? '{}') as ScopeMembers) },
      });
    };
    for (const each of posts) {
      await inFlight.atMost(REPOST_WINDOW);
      if (signal.aborted) break;
      inFlight.track(
        again(each).catch((error) =>
          context.activity.failed(each.localPath, `not posted: ${describe(error)}`),
        ),
      );
    }
    await inFlight.atMost(0);
  });
}

async function runPass(
  services: Services,
  request: PostRequest,
  signal: AbortSignal,
  assembling: typeof assemble,
  pass: (flow: Flow, source: Source) => Promise<void>,
): Promise<PostResult> {
  const config = onePass(request.config);
  const { output } = config;
  if (!output) throw refusal(`${config.name} has no post_broker line, naming where to announce`);
  const flow = await Flow.start(
    services,
    config,
    await takeSlot(services.stateDir, request, signal),
    assembling,
  );
  request.watch?.(() => flow.context.activity.transfers.list());
  const stop = (): void => void flow.stop();
  signal.addEventListener('abort', stop);
  try {
    const failure = await flow.firstAttempt();
    if (failure?.policy === 'refuse') throw failure;
    // What an earlier post left goes first, and its failures are not this one's.
    if (!failure) await flow.flush(0, signal);
    const { counts } = flow.context.activity;
    const inherited = counts.failed;
    const traces = new Traces(services.ledger);
    const after = traces.lastNumber;
    const lastLeft = services.ledger.get<{ id: number | null }>('SELECT max(id) AS id FROM duties')?.id ?? 0;
    await pass(flow, new Source(flow.context, flow.pipeline, output));
    const paths = request.paths.map((path) => resolve(path));
    const sent = { flow: flow.context.id, after, upTo: traces.lastNumber, key: request.key, paths };
    const unsent = await flow.flush(
      config.options.retryEmptyBeforeExit ? Infinity : Math.min(PATIENCE_MS, config.options.timeout),
      signal,
    );
    const isOwed =
      output.broker.kind !== 'link' ||
      services.ledger.get(
        OWN_UPLOAD,
        flow.context.id,
        lastLeft,
        request.key === undefined ? null : `${request.key} `,
      );
    return {
      ...counts,
      failed: counts.failed - inherited,
      sent,
      unsent: signal.aborted ? 'stopped' : isOwed ? unsent : undefined,
    };
  } finally {
    signal.removeEventListener('abort', stop);
    await flow.stop();
  }
}

/** Until `signal` aborts, finishes the work of posts that died or gave up. */
export async function adoptPosts(services: Services, signal: AbortSignal): Promise<void> {
  const complaints = new Set<string>();
  for (; !signal.aborted; await pause(ADOPT_MS, signal)) {
    const adoptions = services.ledger.all<FlowRow>(LEFT_BEHIND).map((row) =>
      adopt(services, row, signal).catch((error) => {
        const complaint = `cannot send what a post left: ${describe(error)}`;
        if (!complaints.has(complaint)) services.logs.for(row.name).error(complaint);
        complaints.add(complaint);
      }),
    );
    await Promise.all(adoptions);
  }
}

async function adopt(services: Services, { id, name }: FlowRow, signal: AbortSignal): Promise<void> {
  const recipe = recipeNote(services.ledger, id).read();
  if (!recipe) return;
  const config = onePass(reloadFlowConfig(recipe));
  const lock = tryLock(services.stateDir, name);
  if (!lock) return;
  const flow = await Flow.start(services, { ...config, notices: [] }, { name, lock }, assemble);
  try {
    // The slot is given back now and then, since a post with a key may be waiting for it.
    await flow.flush(PATIENCE_MS, signal);
  } finally {
    await flow.stop();
  }
}
