import { refusal } from '../errors.ts';

/** One file of a batch. */
export interface Parcel<Label> {
  readonly label: Label;
  readonly bytes: Uint8Array;
}

export const NO_BYTES: Uint8Array = new Uint8Array(0);

/** One line of JSON, `[[label, length], …]`, then every parcel's bytes in order. */
export function pack<Label>(parcels: readonly Parcel<Label>[]): Buffer {
  const index = JSON.stringify(parcels.map(({ label, bytes }) => [label, bytes.length]));
  return Buffer.concat([Buffer.from(`${index}\n`), ...parcels.map(({ bytes }) => bytes)]);
}

export function unpack(body: Buffer): Parcel<unknown>[] {
  let offset = body.indexOf('\n') + 1;
  let index: unknown;
  try {
    index = JSON.parse(body.toString('utf8', 0, offset));
  } catch {
    throw refusal('the batch does not start with a line of JSON', 400);
  }
  if (!Array.isArray(index)) throw refusal('the index of the batch is not a list', 400);
  return index.map((item: unknown) => {
    const [label, length] = Array.isArray(item) ? (item as unknown[]) : [];
    if (
      typeof length !== 'number' ||
      !Number.isInteger(length) ||
      length < 0 ||
      offset + length > body.length
    ) {
      throw refusal('the batch is shorter than its index says', 400);
    }
    return { label, bytes: body.subarray(offset, (offset += length)) };
  });
}
