import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { pause } from '../async/waiting.ts';
import type { FlowConfig } from '../config/flow-config.ts';
import { describe, type Failure, gravest, refusal } from '../errors.ts';
import type { Gatherer } from '../gather/gatherer.ts';
import { arrivalRecorder } from '../ledger/arrivals.ts';
import { flowId, Note, rowsName } from '../ledger/flows.ts';
import { type Lock, tryLock } from '../ledger/lock.ts';
import { prune, pruneTraces } from '../ledger/prune.ts';
import type { Party } from '../tracking/report.ts';
import { Activity, type Counts, type Rates } from './activity.ts';
import { type Condition, Conditions } from './conditions.ts';
import type { FlowContext, Services } from './context.ts';
import { duplicateSpan } from './duplicates.ts';
import { Pipeline, type Stages } from './pipeline.ts';
import type { TransferStatus } from './transfers.ts';

const DAY_MS = 86_400_000;
const PRUNE_MS = 3_600_000;
const CHECK_MS = 2;
const TROUBLED_CHECK_MS = 100;
const STUCK_CHECK_MS = 1000;
const STOP_GRACE_MS = 1000;
// `status` takes a flow's lock for an instant to see whether it runs.
const LOCK_WAIT_MS = 200;

export interface Assembly extends Stages {
  /** Absent if work is handed to the pipeline from outside. */
  readonly gather: ((pipeline: Pipeline) => Gatherer) | undefined;
  /** Whether no report waits to be sent. */
  readonly hasReported?: () => boolean;
  /** What `status` shows beyond the usual. */
  readonly details?: () => PumpStatus;
  close(): Promise<void>;
}

export interface PumpStatus {
  readonly url: string;
  readonly heldBytes: number;
  readonly spoolMax: number;
  /** The registered flows, each with the number of files that it has yet to confirm. */
  readonly readers: readonly (Party & { readonly owed: number })[];
}

export interface LiveStatus {
  readonly state: 'running' | Condition['state'];
  readonly reason: string | undefined;
  readonly counts: Counts;
  readonly rates: Rates;
  /** The large files that are moving. */
  readonly transfers: readonly TransferStatus[];
  readonly pump?: PumpStatus | undefined;
  readonly lastError: string | undefined;
  readonly concerns?: readonly string[];
  /** Set while the flow has yet to try its connections, or if it was turned away for good. */
  readonly firstAttempt?: 'pending' | 'refused' | undefined;
}

/** The name of a flow's rows in the ledger, and the lock on them. */
export interface Ownership {
  readonly name: string;
  readonly lock: Lock;
}

export function own(stateDir: string, name: string): Ownership {
  const lock = tryLock(stateDir, name, LOCK_WAIT_MS);
  if (!lock) throw refusal(`${name} is already running, in another process with the same state folder`);
  return { name, lock };
}

/** One running config. */
export class Flow {
  readonly context: FlowContext;
  readonly pipeline: Pipeline;
  readonly gatherer: Gatherer | undefined;
  readonly #assembly: Assembly;
  readonly #lock: Lock;
  readonly #stopping: AbortController;
  #stopped: Promise<void> | undefined;
  #firstAttempt: LiveStatus['firstAttempt'] = 'pending';

  /** The flow takes over the lock, and releases it if it cannot start. */
  static async start(
    services: Services,
    config: FlowConfig,
    { name, lock }: Ownership,
    assemble: (context: FlowContext) => Promise<Assembly>,
  ): Promise<Flow> {
    const stopping = new AbortController();
    setMaxListeners(0, stopping.signal);
    try {
      const id = flowId(services.ledger, rowsName(name, config.options.dry_run));
      const log = services.logs.for(config.name, config.options);
      for (const notice of config.notices) log.info(`notice: ${notice}`);
      const context: FlowContext = {
        ...services,
        config,
        id,
        log,
        activity: new Activity(log, config.options),
        conditions: new Conditions(log),
        stopping: stopping.signal,
      };
      if (config.input && !name.startsWith('pump'))
        context.activity.onDelivered = arrivalRecorder(services.ledger);
      return new Flow(context, await assemble(context), lock, stopping);
    } catch (error) {
      stopping.abort();
      lock.release();
      throw error;
    }
  }

  private constructor(context: FlowContext, assembly: Assembly, lock: Lock, stopping: AbortController) {
    this.context = context;
    this.#assembly = assembly;
    this.#lock = lock;
    this.#stopping = stopping;
    this.pipeline = new Pipeline(context, assembly);
    this.gatherer = assembly.gather?.(this.pipeline);
    void this.firstAttempt().then((failure) => {
      this.#firstAttempt = failure?.policy === 'refuse' ? 'refused' : undefined;
    });
    void this.#keepPruning();
  }

  /** Resolves when each side has tried once to connect: with a failure, a final one above all. */
  async firstAttempt(): Promise<Failure | undefined> {
    const failures = await Promise.all([this.gatherer?.firstAttempt, this.#assembly.announcer?.firstAttempt]);
    return gravest(failures);
  }

  /** Resolves when the flow has come to its own end. Retries under way are seen through, or a long one would never be. */
  async finished(): Promise<void> {
    await (this.gatherer?.finished ?? new Promise(() => {}));
    // The backlog takes up what an earlier run left one turn after its first commit.
    await this.context.ledger.commit(() => {}).catch(() => {});
    await setImmediate();
    await this.pipeline.backlog.running.atMost(0);
  }

  status(): LiveStatus {
    const { conditions, ledger, activity } = this.context;
    const { state, reason } =
      ledger.trouble === undefined
        ? (conditions.worst ?? { state: 'running', reason: undefined })
        : ({ state: 'held', reason: ledger.trouble } as const);
    return {
      state,
      reason,
      counts: { ...activity.counts },
      rates: activity.rates(),
      transfers: activity.transfers.list(),
      lastError: activity.lastError,
      concerns: activity.concerns,
      firstAttempt: this.#firstAttempt === 'refused' && state === 'running' ? undefined : this.#firstAttempt,
      pump: this.#assembly.details?.(),
    };
  }

  /**
   * Waits until all that was recorded has been sent. Resolves with the cause instead if nothing has
   * got through for `patienceMs` of trouble; the rest stays in the ledger.
   */
  async flush(patienceMs: number, signal: AbortSignal): Promise<string | undefined> {
    const { announcer } = this.#assembly;
    const { activity, conditions } = this.context;
    let [sent, since] = [activity.counts.announced, performance.now()];
    let stuckCheck = since + STUCK_CHECK_MS;
    while (announcer && !announcer.isDrained()) {
      const now = performance.now();
      const trouble = conditions.worst?.reason ?? announcer.failure?.message;
      if (activity.counts.announced !== sent || trouble === undefined)
        [sent, since] = [activity.counts.announced, now];
      if (signal.aborted) return 'stopped';
      if (announcer.failure?.policy === 'refuse' || now - since > patienceMs) return trouble;
      if (now > stuckCheck) {
        const stuck = announcer.stuck();
        if (stuck !== undefined) return stuck;
        stuckCheck = now + STUCK_CHECK_MS;
      }
      await pause(trouble === undefined ? CHECK_MS : TROUBLED_CHECK_MS, signal);
    }
    return undefined;
  }

  /** Whatever is unfinished stays on the queue or in the ledger. */
  stop(): Promise<void> {
    return (this.#stopped ??= this.#stop());
  }

  async #stop(): Promise<void> {
    this.#stopping.abort(new Error('the flow stopped'));
    await this.pipeline.settle();
    const grace = AbortSignal.timeout(STOP_GRACE_MS);
    await this.flush(0, grace);
    while (this.#assembly.hasReported?.() === false && !this.context.conditions.worst && !grace.aborted)
      await pause(CHECK_MS, grace);
    await this.gatherer?.stop();
    await this.#assembly.announcer?.stop();
    await this.#assembly.hooks?.stop();
    await this.#assembly.close();
    // Its last writes must be in before another process may own its rows.
    await this.context.ledger.commit(() => {}).catch(() => {});
    this.context.activity.flush();
    this.#lock.release();
  }

  async #keepPruning(): Promise<void> {
    const { ledger, id, config, stopping, log } = this.context;
    const { retry_ttl, expire, nodupe_ttl } = config.options;
    // A message can come again for as long as a queue may keep it, or a relay retry it.
    const memory = {
      paths: Math.max(7 * DAY_MS, 2 * retry_ttl, expire),
      seen: duplicateSpan(config.options),
    };
    const every = Math.max(60_000, Math.min(nodupe_ttl || PRUNE_MS, PRUNE_MS));
    // The time is kept, so that a flow which only ever runs for moments has its turn too.
    const pruned = new Note<number>(ledger, id, 'pruned');
    const due = (pruned.read() ?? 0) + every - Date.now();
    if (due > 0) await pause(Math.min(due, every), stopping);
    for (; !stopping.aborted; await pause(every, stopping)) {
      await Promise.all([prune(ledger, id, memory, stopping), pruneTraces(ledger, stopping)])
        .then(() => (stopping.aborted ? undefined : pruned.save(Date.now())))
        .catch((error) => log.warn(`cannot prune the ledger: ${describe(error)}`));
    }
  }
}
