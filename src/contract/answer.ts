import { z } from 'zod';
import { hideSecrets } from '../core/config/secrets.ts';
import { describe } from '../core/errors.ts';
import { Fault, type Handlers, type Reply } from './contract.ts';
import type { Method } from './requests.ts';

/** The one way from a request to its handler. Nothing reaches a handler unchecked. */
export async function answer<Names extends Method>(
  schemas: Readonly<Record<Names, z.ZodType>>,
  handlers: Handlers<Names>,
  method: unknown,
  input: unknown,
): Promise<Reply> {
  try {
    if (typeof method !== 'string' || !Object.hasOwn(schemas, method)) throw new Error('no such request');
    const checked = schemas[method as Names].safeParse(input);
    if (!checked.success) throw new Error(`a bad ${method} request: ${z.prettifyError(checked.error)}`);
    return { value: await handlers[method as Names](checked.data as never) };
  } catch (error) {
    return { fault: error instanceof Fault ? error.kind : 'other', detail: hideSecrets(describe(error)) };
  }
}
