import { badMessage, checkNesting, exceedsBytes, quote } from './limits.ts';
import { type Members, setMember } from './members.ts';

/** amqplib encodes all of a message's headers in one buffer of 64 KiB. */
const MAX_HEADER_BYTES = 60_000;
const MAX_NAME_BYTES = 255;
/** The most that a type tag with a length or a number takes. */
const VALUE_BYTES = 9;

function toJsonValue(value: unknown): unknown {
  if (typeof value === 'bigint' || Buffer.isBuffer(value)) return value.toString();
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(toJsonValue);
  // amqplib wraps timestamps and decimals with their type.
  if ('!' in value && 'value' in value) return toJsonValue(value.value);
  return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, toJsonValue(child)]));
}

/** Gives AMQP headers as JSON members, less those that are the broker's own. */
export function readHeaders(headers: Readonly<Members>): Members {
  const members: Members = {};
  for (const name of Object.keys(headers)) {
    if (name.startsWith('x-') || name === 'CC' || name === 'BCC') continue;
    const value = headers[name];
    if (!Buffer.isBuffer(value)) checkNesting(value, 2);
    setMember(members, name, toJsonValue(value));
  }
  return members;
}

function encodedBytes(value: unknown): number {
  if (typeof value === 'string') return VALUE_BYTES + Buffer.byteLength(value);
  if (typeof value !== 'object' || value === null) return VALUE_BYTES;
  let bytes = VALUE_BYTES;
  for (const name of Object.keys(value)) {
    // amqplib would take the table for a typed value.
    if (name === '!' || exceedsBytes(name, MAX_NAME_BYTES)) {
      throw badMessage(`v02 cannot carry a member named ${quote(name)}`);
    }
    bytes += 1 + name.length * 3 + encodedBytes((value as Members)[name]);
  }
  return bytes;
}

/** Refuses headers that the AMQP client could not write, or that the broker would act on. */
export function checkHeaders(headers: Members): void {
  // RabbitMQ routes by these two, and closes the channel if they are not lists.
  if (headers.CC !== undefined || headers.BCC !== undefined) {
    throw badMessage('v02 cannot carry a member named CC or BCC');
  }
  if (encodedBytes(headers) > MAX_HEADER_BYTES) {
    throw badMessage(`v02 cannot carry more than ${MAX_HEADER_BYTES} bytes of headers`);
  }
}
