import { describe, type Failure } from '../errors.ts';
import { badMessage } from './limits.ts';

/** A JSON object or header table whose members have not been checked yet. */
export type Members = Record<string, unknown>;

export function isMembers(value: unknown): value is Members {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Null counts as absent: it is how Python writes a value that was never set. */
export function isAbsent(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

export function parseMembers(body: string): Members {
  let value: unknown;
  try {
    value = JSON.parse(body);
  } catch (error) {
    throw badMessage(`the message is not JSON: ${describe(error).replaceAll(/\p{Cc}/gu, ' ')}`);
  }
  return asMembers(value, 'the message');
}

/** Assigns a member of any name. Plain assignment to `__proto__` would change the prototype instead. */
export function setMember(members: Members, name: string, value: unknown): void {
  if (name !== '__proto__') members[name] = value;
  else Object.defineProperty(members, name, { value, enumerable: true, writable: true, configurable: true });
}

export function wrongType(name: string, expected: string, value: unknown): Failure {
  if (isAbsent(value)) return badMessage(`${name} is missing`);
  const found = Array.isArray(value) ? 'an array' : isMembers(value) ? 'an object' : `a ${typeof value}`;
  return badMessage(`${name} must be ${expected}, not ${found}`);
}

export function asText(value: unknown, name: string): string {
  if (typeof value === 'string') return value;
  throw wrongType(name, 'a string', value);
}

export function asMembers(value: unknown, name: string): Members {
  if (isMembers(value)) return value;
  throw wrongType(name, 'an object', value);
}

/** A whole number from zero up, which may come as a string of digits. */
export function asCount(value: unknown, name: string): number {
  if (typeof value !== 'number' && typeof value !== 'string') throw wrongType(name, 'a number', value);
  const count = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
  if (typeof count === 'number' && Number.isSafeInteger(count) && count >= 0) return count;
  throw badMessage(`${name} must be a whole number from 0 to 2^53 - 1`);
}
