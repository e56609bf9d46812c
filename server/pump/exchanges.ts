import type { Bus, Subscription } from '../../src/core/bus/bus.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { WireMessage } from '../../src/core/message/announcement.ts';
import { BUNDLE_TOPIC } from '../../src/core/message/bundle-path.ts';

export const PUBLIC_EXCHANGE = 'xpublic';
/** Carries reports and what a pump's nodes tell each other, under topics that no sr3 flow binds. */
export const REPORT_EXCHANGE = 'xreport';
export const REPORT_TOPIC = 'pitcher.report';
/** What one pump takes from another. */
export const BETWEEN_PUMPS = ['v03.#', `${BUNDLE_TOPIC}.#`];
export const MONTH_MS = 30 * 86_400_000;

/** The names of the pump's own queues. Users' all start with `q_`, so none can be one of these. */
export function ownQueue(
  config: PumpConfig,
  name: string,
  exchange: string,
  patterns: readonly string[],
): Subscription {
  return {
    queue: `pump.${config.name}.${name}`,
    bindings: patterns.map((pattern) => ({ exchange, pattern })),
    expireMs: MONTH_MS,
    messageTtlMs: 0,
    durable: true,
    quorum: config.queueType === 'quorum',
    declare: true,
    bind: true,
    formerQueues: [],
    formerBindings: [],
  };
}

export function userAddress(user: string, mailbox: string | undefined): string {
  return mailbox !== undefined && /^[a-z\d]{1,32}$/.test(mailbox) ? `user.${user}.${mailbox}` : '';
}

/** Where the reports for one return address wait. */
export function reportQueue(config: PumpConfig, address: string): Subscription {
  return ownQueue(config, `reports.${address}`, REPORT_EXCHANGE, [`${REPORT_TOPIC}.${address}`]);
}

export function reportMessage(address: string, body: string): WireMessage {
  return {
    exchange: REPORT_EXCHANGE,
    topic: `${REPORT_TOPIC}.${address}`,
    contentType: 'application/json',
    body,
  };
}

export function prepareReports(bus: Bus): Promise<void> {
  return bus.prepare([REPORT_EXCHANGE], { declare: true, durable: true, persistent: true });
}
