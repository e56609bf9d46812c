import { Pace } from '../async/pace.ts';
import { type LinkFeed, openLink } from '../bus/link.ts';
import { Reconnecting } from '../bus/reconnecting.ts';
import type { Output } from '../config/flow-config.ts';
import { SMALL_FILE_BYTES } from '../disk/entry.ts';
import { asFailure, Failure, refusal } from '../errors.ts';
import { PostKeys } from '../ledger/post-keys.ts';
import { PumpClient } from '../link/client.ts';
import { Offers } from '../link/offers.ts';
import { CODE, type Hello, type Receipt } from '../link/protocol.ts';
import type { Announcement } from '../message/announcement.ts';
import { encode, toV03 } from '../message/codec.ts';
import { digestAlgorithm } from '../message/identity.ts';
import { scopeOf } from '../message/scope.ts';
import { isPart, isSegment } from '../message/segment.ts';
import { SegmentRelay, type SegmentStock } from '../segments/segment-relay.ts';
import { isSentInSegments, SegmentSender } from '../segments/segment-sender.ts';
import { isFailure, REPORT } from '../tracking/report.ts';
import type { Tracker } from '../tracking/source-tracker.ts';
import type { Announcer } from './announcer.ts';
import { Backlog, type Duty } from './backlog.ts';
import type { FlowContext } from './context.ts';
import { Hold } from './hold.ts';
import { contentOf } from './receiver.ts';
import { carriesData } from './task.ts';

const TRIES_BEFORE_STUCK = 4;

export interface UploadSettings {
  /** Otherwise the pump pulls from the announced URL. */
  readonly sendsBytes: boolean;
  readonly tracker: Tracker | undefined;
  /** For a pump that pushes to another: its segments. */
  readonly stock?: SegmentStock;
  /** May throw to turn the pump down. */
  readonly greeted?: (hello: Hello) => void;
  /** Told when the pump can no longer be reached. */
  readonly lost?: () => void;
  readonly stopped: () => Promise<void>;
}

/** As at a pump, one content stays for each of its scopes, but not in public once it is made private. */
function isStillOwed(older: Announcement, newer: Announcement): boolean {
  const [before, now] = [scopeOf(older), scopeOf(newer)];
  if (!before || !now || before.key === now.key || contentOf(older) !== contentOf(newer)) return false;
  return before.readers.length > 0 || now.readers.length === 0;
}

/** Announces through a link. Each file gets a receipt from the pump, so each is a duty of its own. */
export class Uploader implements Announcer {
  readonly firstAttempt: Promise<Failure | undefined>;
  failure: Failure | undefined;
  readonly #context: FlowContext;
  readonly #output: Output;
  readonly #client: PumpClient;
  readonly #offers: Offers;
  readonly #pace: Pace;
  readonly #backlog: Backlog;
  readonly #segments: SegmentSender;
  readonly #relay: SegmentRelay | undefined;
  readonly #presence: Reconnecting<LinkFeed>;
  readonly #settings: UploadSettings;
  #hello: Hello | undefined;

  constructor(context: FlowContext, output: Output, settings: UploadSettings) {
    const { config, conditions, ledger, disk } = context;
    const { broker } = output;
    const subject = `sending to ${broker.label}`;
    const hold = new Hold(context, 'uploads');
    const keys = new PostKeys(ledger, config.name);
    this.#context = context;
    this.#output = output;
    this.#settings = settings;
    this.#pace = new Pace(config.options.byteRateMax, context.stopping, context.totalPace?.('send'));
    this.#client = new PumpClient(broker, config.options.timeout, this.#pace);
    this.#offers = new Offers(this.#client, disk, settings.tracker?.mailbox);
    this.#segments = new SegmentSender(context, this.#offers, settings.sendsBytes);
    this.#relay = settings.stock && new SegmentRelay(context, this.#segments, settings.stock, hold);
    this.#backlog = new Backlog(context, 'upload', {
      run: (duty) => hold.around(() => this.#send(duty)),
      ended: (message, code, text) => {
        if (isPart(message)) return;
        if (isSentInSegments(message)) void this.#segments.forget(message);
        const isRefusal = isFailure(code) && code !== REPORT.abandoned;
        settings.tracker?.report(message, code, text, isRefusal ? this.#hello?.pump : undefined);
        // A key whose file never arrived may be used again.
        void ledger.commit(() => keys.remove(message.id ?? '', message.relPath));
      },
    });
    // It carries no files: its heartbeats tell when the link has stalled or the login has gone.
    this.#presence = new Reconnecting({
      open: (stop) => openLink(broker, stop),
      setUp: async (link) => {
        const hello = await link.hello();
        this.#hello = hello;
        // Or whole batches would wait at the pump, for longer than a request may take.
        const rates = [config.options.byteRateMax, hello.byteRateMax].filter((rate) => rate > 0);
        this.#pace.rate = rates.length > 0 ? Math.min(...rates) : 0;
        settings.greeted?.(hello);
        if (hello.role === 'subscriber')
          throw refusal(`${broker.user} is a subscriber, and may not send files`);
      },
      up: () => {
        this.failure = undefined;
        conditions.clear(subject);
        hold.lift();
      },
      down: (failure) => {
        this.failure = failure;
        settings.lost?.();
        conditions.set(subject, 'offline', failure.message);
        this.#client.reset(new Error(failure.message));
      },
    });
    this.firstAttempt = this.#presence.firstAttempt;
  }

  add(message: Announcement, localPath: string | undefined): void {
    // Only for its checks: what is past a limit must be refused before it is recorded.
    encode(message, this.#output);
    if (isSegment(message)) return this.#relay?.add(message, localPath ?? message.relPath);
    this.#settings.tracker?.sending(message, localPath ?? '');
    void this.#backlog.add({ path: localPath ?? message.relPath, message, exchange: '' }, (older) =>
      isStillOwed(older, message),
    );
  }

  isDrained(): boolean {
    return this.#backlog.records.earliest(1).length === 0;
  }

  stuck(): string | undefined {
    const duty = this.#backlog.records.leastTried();
    return duty && duty.attempts >= TRIES_BEFORE_STUCK ? `${duty.path}: ${duty.error}` : undefined;
  }

  async stop(): Promise<void> {
    await Promise.all([this.#presence.stop(), this.#settings.stopped()]);
    this.#client.reset(new Error('the flow stopped'));
    await Promise.all([this.#backlog.running.atMost(0), this.#relay?.backlog.running.atMost(0)]);
  }

  async #send(duty: Duty): Promise<void> {
    const { path, message } = duty;
    if (this.failure) throw new Failure('hold', this.failure.message);
    const { code, message: reason = `the pump answered ${code}` } = await this.#offer(duty).catch((error) =>
      this.#explain(duty, error),
    );
    if (isPart(message) && code < 500) return;
    const { tracker } = this.#settings;
    // A pump reports on a file when it is closed, and one whose segments were overtaken never is.
    if (code === CODE.superseded && isSentInSegments(message)) tracker?.report(message, code, 'superseded');
    else if (code < 400 || code === CODE.superseded) tracker?.taken?.(message, this.#hello);
    if (code < 400) return this.#context.activity.announced(message);
    if (code === CODE.superseded) return this.#context.activity.skipped(message.relPath, reason);
    if (code === CODE.wrongBytes && !isSentInSegments(message) && (await this.#hasChanged(duty))) {
      throw refusal(`${path} changed before it was uploaded`, CODE.superseded);
    }
    const retry = code === CODE.wrongBytes || code >= 500;
    throw new Failure(code === CODE.diskFull ? 'hold' : retry ? 'retry' : 'refuse', `${reason} (${code})`, {
      code,
    });
  }

  async #offer(duty: Duty): Promise<Receipt> {
    const { path, message } = duty;
    if (isSentInSegments(message) || isPart(message)) {
      await this.#relay?.drained(path);
      return this.#segments.send(duty);
    }
    const body = toV03(message);
    if (!carriesData(message)) return this.#offers.announce(body, 'attached');
    if (!this.#settings.sendsBytes) return this.#offers.announce(body, 'pull');
    const size = message.size ?? (await this.#context.disk.inspect(path))?.size ?? 0;
    if (this.#pace.rate > 0 && size <= SMALL_FILE_BYTES) await this.#pace.admit(size);
    const isRepost = message.extra?.['repost'] === true;
    if (size <= SMALL_FILE_BYTES) return this.#offers.upload(body, { path, size }, isRepost);
    using transfer = this.#context.activity.transfers.begin('sending', message, path);
    return await this.#offers.upload(body, { path, size, sent: (bytes) => transfer.add(bytes) });
  }

  /** Only a watch goes on trying for a file that is gone, since its share may return. */
  async #explain({ path, message }: Duty, error: unknown): Promise<never> {
    const { disk, config } = this.#context;
    const isOurs =
      asFailure(error).policy === 'retry' &&
      carriesData(message) &&
      this.#settings.sendsBytes &&
      !message.segment;
    if (!isOurs || (await disk.inspect(path))) throw error;
    const text = `${path} was gone before it was uploaded`;
    if (config.options.sleep < 0) throw refusal(text, REPORT.abandoned);
    this.#settings.tracker?.report(message, REPORT.abandoned, text);
    throw new Failure('retry', text);
  }

  async #hasChanged({ path, message: { identity, size } }: Duty): Promise<boolean> {
    const algorithm = digestAlgorithm(identity);
    const { entry, digest } = await this.#context.disk.hash({ path, algorithm: algorithm ?? 'sha256' });
    return entry.size !== size || (algorithm !== undefined && digest !== identity?.value);
  }
}
