import { join } from 'node:path';
import type { Bus } from '../../src/core/bus/bus.ts';
import type { FlowConfig, Output } from '../../src/core/config/flow-config.ts';
import { asFailure, refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { Assembly } from '../../src/core/flow/flow.ts';
import { Outbox } from '../../src/core/flow/outbox.ts';
import type { Pipeline } from '../../src/core/flow/pipeline.ts';
import { Receiver } from '../../src/core/flow/receiver.ts';
import type { Outcome } from '../../src/core/flow/task.ts';
import { CODE, type Receipt } from '../../src/core/link/protocol.ts';
import type { Announcement } from '../../src/core/message/announcement.ts';
import { decode, encode } from '../../src/core/message/codec.ts';
import { type Placement, Placer } from '../../src/core/placement/place.ts';
import { HttpTransport } from '../../src/core/transport/http.ts';
import { encodePath, type Transport } from '../../src/core/transport/transport.ts';
import { mayPull, type User, type Users } from './users.ts';

const CODE_OF: Readonly<Record<Outcome, number>> = {
  delivered: CODE.stored,
  'passed on': CODE.stored,
  'already held': CODE.alreadyHeld,
  duplicate: CODE.alreadyHeld,
  superseded: CODE.superseded,
  'filtered out': CODE.notFound,
};

export interface IntakeSettings {
  readonly pumpName: string;
  readonly directory: string;
  readonly output: Output;
  readonly users: Users;
  readonly openBus: (stop: AbortSignal) => Promise<Bus>;
}

/**
 * The pump's way in: an ordinary pipeline, fed by offers. Each task's exchange is `xs_<user>`, which
 * says whose login it came by, and so where it may be written and where it may be pulled from.
 */
export class Intake {
  readonly assembly: Assembly;
  readonly #context: FlowContext;
  readonly #settings: IntakeSettings;
  readonly #placers = new Map<string, Placer>();
  readonly #pullers = new Map<string, HttpTransport>();

  constructor(context: FlowContext, settings: IntakeSettings) {
    this.#context = context;
    this.#settings = settings;
    this.assembly = {
      place: (message) => this.#place(message),
      receiver: new Receiver(context, {
        transportFor: ({ exchange }) => this.#puller(exchange),
        exclusive: true,
      }),
      announcer: new Outbox(context, settings.output, settings.openBus),
      gather: undefined,
      close: async () => {
        await Promise.all([...this.#pullers.values()].map((each) => each.close()));
      },
    };
  }

  /** Takes one file. With no `transport` the pump pulls it later, and the receipt is only a promise to. */
  async offer(
    pipeline: Pipeline,
    user: User,
    body: string,
    transport: Transport | undefined,
  ): Promise<Receipt> {
    const exchange = `xs_${user.name}`;
    let name = 'an offer';
    try {
      const offered = decode({ exchange, topic: '', contentType: 'application/json', body });
      name = offered.relPath;
      if (isRelayed(user, offered) && offered.route?.includes(this.#settings.pumpName))
        return { code: CODE.alreadyHeld };
      const message = this.#stamp(user, offered);
      const placement = this.#place(message);
      // What could not be announced again must not be stored.
      encode({ ...message, relPath: placement.postRelPath }, this.#settings.output);
      if (transport) return { code: CODE_OF[await pipeline.attempt({ message, exchange, transport })] };
      checkPull(user, message);
      await pipeline.backlog.add({ path: placement.path, message, exchange });
      return { code: CODE.accepted };
    } catch (error) {
      return this.#receiptFor(error, `${name} from ${user.name}`);
    }
  }

  #receiptFor(error: unknown, what: string): Receipt {
    const { activity, conditions, stopping } = this.#context;
    const { policy, message, code } = asFailure(error);
    if (policy === 'refuse') {
      activity.failed(what, `refused: ${message}`);
      return { code: code ?? 403, message };
    }
    if (policy === 'hold') {
      conditions.setForAWhile('storing uploads', 'held', message);
      return { code: CODE.diskFull, message: "the pump's disk is full" };
    }
    if (code === CODE.sendBytes) return { code };
    if (!stopping.aborted) activity.deferred(what, message);
    return code === CODE.wrongBytes ? { code, message } : { code: CODE.tryAgain, message };
  }

  /** The login decides who the source is. Only a feeder, being another pump, speaks for others. */
  #stamp(user: User, message: Announcement): Announcement {
    const { pumpName } = this.#settings;
    if (isRelayed(user, message)) return { ...message, route: [...(message.route ?? []), pumpName] };
    return { ...message, source: user.name, origin: `${user.name}@${pumpName}`, route: [pumpName] };
  }

  /** At its first pump a file goes into its source's folder, and nothing of the message can leave that. */
  #place(message: Announcement): Placement {
    const folder = message.route?.length === 1 ? (message.source ?? '') : '';
    let placer = this.#placers.get(folder);
    if (!placer) {
      const { config } = this.#context;
      const unmatched = { ...config.unmatched, directory: join(this.#settings.directory, folder) };
      this.#placers.set(folder, (placer = new Placer({ ...config, unmatched } satisfies FlowConfig)));
    }
    const placement = placer.place(message, '');
    if (!placement) throw refusal('the pump has no place for it');
    return placement;
  }

  #puller(exchange: string): Transport {
    const { config } = this.#context;
    let puller = this.#pullers.get(exchange);
    if (!puller) {
      const mayFetch = (url: URL): boolean => {
        const user = this.#settings.users.find(exchange.slice('xs_'.length));
        return user !== undefined && mayPull(user, url);
      };
      puller = new HttpTransport({ timeoutMs: config.options.timeout, loginFor: config.loginFor, mayFetch });
      this.#pullers.set(exchange, puller);
    }
    return puller;
  }
}

function isRelayed({ role }: User, { origin, route }: Announcement): boolean {
  return role === 'feeder' && origin !== undefined && route !== undefined && route.length > 0;
}

function checkPull(user: User, { baseUrl, relPath, retrievePath }: Announcement): void {
  const url = URL.parse(
    `${baseUrl.replace(/\/+$/, '')}/${retrievePath?.replace(/^\/+/, '') ?? encodePath(relPath)}`,
  );
  if (url && mayPull(user, url)) return;
  throw refusal(
    `the pump may not pull from ${baseUrl}; its operator can allow that with "pitcher user allow ${user.name} URL"`,
  );
}
