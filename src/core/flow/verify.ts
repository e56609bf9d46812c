import type { Options } from '../config/options.ts';
import { createHasher, digestOf, type Hasher } from '../disk/hasher.ts';
import { type Failure, refusal } from '../errors.ts';
import type { Announcement, Identity } from '../message/announcement.ts';
import { digestAlgorithm } from '../message/identity.ts';
import { type Proof, tooLong, wrongBytes } from '../transport/transport.ts';

/** What was learnt of a file from its bytes. */
export interface Verified {
  readonly size: number;
  readonly identity: Identity | undefined;
}

export function wrongChecksum(algorithm: string | undefined): Failure {
  return wrongBytes(`wrong checksum: the bytes do not have the announced ${algorithm}`);
}

/** Checks one file's bytes against its announced size and checksum. */
export class Verifier implements Proof {
  readonly #announced: Identity | undefined;
  readonly #size: number | undefined;
  readonly #sizeMax: number;
  /** For "checksum on download", the method to compute. */
  readonly #method: string | undefined;
  readonly #algorithm: string | undefined;
  #hasher: Hasher | undefined;
  #length = 0;
  #passed: { readonly bytes: Uint8Array; readonly verified: Verified } | undefined;

  constructor({ identity, size }: Announcement, { acceptSizeWrong, fileSizeMax }: Options) {
    this.#announced = identity;
    this.#size = acceptSizeWrong ? undefined : size;
    this.#sizeMax = fileSizeMax;
    this.#method = identity?.method === 'cod' ? identity.value : undefined;
    this.#algorithm = digestAlgorithm(
      this.#method === undefined ? identity : { method: this.#method, value: '' },
    );
  }

  whole(bytes: Uint8Array): Verified {
    if (this.#passed?.bytes !== bytes) {
      this.#checkLimit(bytes.length);
      const digest = this.#algorithm && digestOf(this.#algorithm, bytes);
      this.#passed = { bytes, verified: this.#conclude(bytes.length, digest) };
    }
    return this.#passed.verified;
  }

  /** Bytes that pass are not hashed again by `whole`. */
  accepts(bytes: Uint8Array): boolean {
    try {
      this.whole(bytes);
      return true;
    } catch {
      return false;
    }
  }

  /** Throws as soon as there are too many bytes. */
  add(chunk: Uint8Array): void {
    this.#length += chunk.length;
    if (this.#size !== undefined && this.#length > this.#size) throw tooLong(this.#size);
    this.#checkLimit(this.#length);
    if (this.#algorithm) (this.#hasher ??= createHasher(this.#algorithm)).update(chunk);
  }

  end(): Verified {
    const digest = this.#algorithm && (this.#hasher ?? createHasher(this.#algorithm)).digest('base64');
    return this.#conclude(this.#length, digest);
  }

  #checkLimit(size: number): void {
    if (this.#sizeMax > 0 && size > this.#sizeMax) throw refusal('it is larger than fileSizeMax', 413);
  }

  #conclude(size: number, digest: string | undefined): Verified {
    if (this.#size !== undefined && size !== this.#size) {
      throw wrongBytes(`wrong size: ${size} bytes came, ${this.#size} were announced`);
    }
    if (digest && this.#method) return { size, identity: { method: this.#method, value: digest } };
    if (digest && digest !== this.#announced?.value) {
      throw wrongChecksum(this.#algorithm);
    }
    return { size, identity: this.#announced };
  }
}
