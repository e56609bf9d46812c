import { Failure, refusal } from '../errors.ts';

export const TAKEN_OVER = 142;
const FIRST_FAILURE = 128;

/** MQTT 5's reason codes for what trying again cannot mend. */
const FINAL: Readonly<Record<number, string>> = {
  132: 'it does not speak MQTT 5',
  133: 'it does not accept the client id',
  134: 'the user name or password is wrong',
  135: 'not authorized',
  138: 'this client is banned',
  143: 'the topic filter is not valid',
  144: 'the topic is not valid',
  149: 'the message is too large',
  155: 'it does not offer QoS 1',
  158: 'it does not offer shared subscriptions',
  162: 'it does not offer wildcards',
};

const PASSING: Readonly<Record<number, string>> = {
  136: 'it is unavailable',
  137: 'it is busy',
  139: 'it is shutting down',
  [TAKEN_OVER]: 'another client uses the same queue name; give each node its own, as GROUP/NODE',
  150: 'the message rate is too high',
  151: 'a quota is exceeded',
  152: 'by order of its operator',
};

export function isFailure(reason = 0): boolean {
  return reason >= FIRST_FAILURE;
}

/** `what` says what the broker did. The failure's code is the reason code. */
export function mqttFailure(what: string, reason = 0, detail?: string): Failure {
  const cause = FINAL[reason] ?? PASSING[reason] ?? `reason code ${reason}`;
  const message = `the broker ${what}: ${cause}${detail ? ` (${detail})` : ''}`;
  return reason in FINAL ? refusal(message, reason) : new Failure('retry', message, { code: reason });
}
