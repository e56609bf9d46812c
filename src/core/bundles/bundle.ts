import { createPublicKey, hash, type KeyObject, sign, verify } from 'node:crypto';
import { z } from 'zod';
import { refusal } from '../errors.ts';
import { BUNDLE_FOLDER } from '../message/bundle-path.ts';

export const MAX_BUNDLE_BYTES = 2 ** 20;
/** Keeps a signature from meaning anything elsewhere. */
const PURPOSE = 'pitcher config bundle 1\n';

/** A set of configs, as its publisher signs it. */
export interface Bundle {
  /** When it was published, in milliseconds since the epoch. Each is later than the last. */
  readonly version: number;
  /** The pumps whose nodes are to apply it; all, if there are none. */
  readonly to: readonly string[];
  /** By path below the config folder. */
  readonly files: Readonly<Record<string, string>>;
}

const sealedSchema = z.object({ key: z.string(), payload: z.string(), signature: z.string() });
const bundleSchema: z.ZodType<Bundle> = z.object({
  version: z.int().min(0).max(8e15),
  to: z.array(z.string()),
  files: z.record(z.string(), z.string()),
});

export type Sealed = z.infer<typeof sealedSchema>;

/** The public key, as `trustConfigKey` takes it. */
export function publicKeyText(privateKey: KeyObject): string {
  return privateKey.export({ format: 'jwk' }).x ?? '';
}

export function versionText(version: number): string {
  return new Date(version).toISOString();
}

/** One path for each key and scope, so that a pump keeps only the latest of each. */
export function bundlePath(key: string, to: readonly string[]): string {
  return `${BUNDLE_FOLDER}/${hash('sha256', [key, ...to.toSorted()].join()).slice(0, 16)}.json`;
}

export function seal(bundle: Bundle, privateKey: KeyObject): string {
  const payload = JSON.stringify(bundle);
  const signature = sign(undefined, Buffer.from(PURPOSE + payload), privateKey).toString('base64url');
  const text = JSON.stringify({ key: publicKeyText(privateKey), payload, signature } satisfies Sealed);
  if (Buffer.byteLength(text) > MAX_BUNDLE_BYTES)
    throw refusal(`a bundle holds at most ${MAX_BUNDLE_BYTES} bytes`);
  return text;
}

function parse<Value>(schema: z.ZodType<Value>, text: string): Value {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw refusal('it is not a config bundle');
  }
}

export function readSealed(text: string): Sealed {
  return parse(sealedSchema, text);
}

/** The caller must have found the key among those that it trusts. */
export function unseal({ key, payload, signature }: Sealed): Bundle {
  const publicKey = createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x: key }, format: 'jwk' });
  if (!verify(undefined, Buffer.from(PURPOSE + payload), publicKey, Buffer.from(signature, 'base64url'))) {
    throw refusal('its signature is wrong, so it was changed after it was signed');
  }
  return parse(bundleSchema, payload);
}
