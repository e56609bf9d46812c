import { Fault } from '../../src/contract/contract.ts';
import type { LinkFacts } from '../../src/contract/views.ts';
import { brokerAt, parseBrokerAddress } from '../../src/core/config/broker-url.ts';
import type { Broker } from '../../src/core/config/flow-config.ts';
import { describe } from '../../src/core/errors.ts';
import type { Greeting } from './catalogue.ts';

const PATIENCE_MS = 15_000;

/** What a failure to connect means to the user. Statuses cross processes as text, so it goes by their words. */
export function connectionTrouble(reason: string): 'login' | 'certificate' | undefined {
  if (
    /accept the login|has no login|ACCESS.REFUSED|may not send files|virtual host|password is wrong|not authorized/i.test(
      reason,
    )
  )
    return 'login';
  return /certificate/i.test(reason) ? 'certificate' : undefined;
}

/** A link as it comes out of an e-mail: perhaps wrapped over lines, in brackets, or before a full stop. */
export function brokerOfLink(text: string): Broker {
  const link = /pitcher:\/\/[^<>"'`“”‘’]*/i
    .exec(text.replaceAll(/[\s\u200b]/g, ''))?.[0]
    .replace(/[.,;)]+$/, '');
  if (link === undefined) throw new Fault('link', 'it has no pitcher:// in it');
  try {
    const address = parseBrokerAddress(link);
    if (address.secret === undefined) throw new Error('has no secret after its user name');
    return brokerAt(address);
  } catch (error) {
    throw new Fault('link', `it ${describe(error)}`);
  }
}

export function brokerOfUrl(url: string, password: string): Broker {
  try {
    const address = parseBrokerAddress(url.trim());
    // sr3's public brokers take this login.
    const usual = address.user === 'anonymous' ? 'anonymous' : undefined;
    const secret = password || (address.secret ?? usual);
    if (secret === undefined) throw new Error('needs a password');
    return brokerAt({ ...address, secret });
  } catch (error) {
    throw new Fault('config', `the address ${describe(error)}`);
  }
}

export function factsOf(
  { user, host, port, tls, fingerprint }: Broker,
  known: string | undefined,
): LinkFacts {
  return {
    user,
    host,
    port,
    fingerprint,
    known,
    security: fingerprint ? 'pinned' : tls ? 'authority' : 'loopback',
  };
}

/** Logs in once, to learn that the login works and what it may do. */
export async function greet(broker: Broker): Promise<Greeting> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  try {
    // These sessions start only with their subscription, so the flow is the first to try the login.
    if (broker.kind === 'mqtt' || broker.kind === 'amq1') return { pump: broker.host, canSend: false };
    if (broker.kind === 'amqp') {
      await (await (await import('../../src/core/bus/amqp.ts')).openAmqp(broker, () => {}, signal)).close();
      return { pump: broker.host, canSend: false };
    }
    const link = await (await import('../../src/core/bus/link.ts')).openLink(broker, signal);
    const { pump, role } = await link.hello().finally(() => link.close());
    return { pump, canSend: role === 'source' };
  } catch (error) {
    throw new Fault(connectionTrouble(describe(error)) ?? 'unreachable', describe(error));
  }
}
