import type { IncomingMessage, ServerResponse } from 'node:http';
import type { ZodType } from 'zod';
import { refusal } from '../../src/core/errors.ts';
import { MAX_BODY_BYTES } from '../../src/core/link/protocol.ts';

export function reply(response: ServerResponse, status: number, text: string): void {
  if (response.headersSent) response.destroy();
  else response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(`${text}\n`);
}

export function replyJson(response: ServerResponse, value: unknown): void {
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(value));
}

export async function readBody(request: IncomingMessage): Promise<Buffer> {
  // Node holds a request to its stated length, so checking that is enough.
  if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
    throw refusal(`a request must state its length, of at most ${MAX_BODY_BYTES} bytes`, 413);
  }
  return Buffer.concat((await request.toArray()) as Buffer[]);
}

export function checked<Value>(schema: ZodType<Value>, value: unknown): Value {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  throw refusal(`malformed request: ${error.issues[0]?.path.join('.')} ${error.issues[0]?.message}`, 400);
}

export function parsed<Value>(schema: ZodType<Value>, body: Buffer): Value {
  try {
    return checked(schema, JSON.parse(body.toString()));
  } catch (error) {
    throw error instanceof SyntaxError ? refusal('malformed request: it is not JSON', 400) : error;
  }
}
