import { safeStorage } from 'electron';
import { readSettingsFile, replaceFile } from '../core/config/files.ts';

/** Logins, each encrypted with a key that the system keeps for this user. */
export class Keychain {
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
  }

  /** One that cannot be decrypted now stays in the file, and the window asks for it as for any missing login. */
  async read(): Promise<string[]> {
    const logins = Object.entries(this.#sealed()).map(async ([label, sealed]) => {
      const { result, shouldReEncrypt } = await safeStorage.decryptStringAsync(Buffer.from(sealed, 'base64'));
      if (shouldReEncrypt) await this.keep(label, result);
      return result;
    });
    return (await Promise.allSettled(logins)).flatMap((each) =>
      each.status === 'fulfilled' ? each.value : [],
    );
  }

  async keep(label: string, login: string): Promise<void> {
    const sealed = (await safeStorage.encryptStringAsync(login)).toString('base64');
    replaceFile(this.#file, JSON.stringify({ ...this.#sealed(), [label]: sealed }), 0o600);
  }

  #sealed(): Record<string, string> {
    const text = readSettingsFile(this.#file);
    try {
      return { ...(JSON.parse(text) as Record<string, string>) };
    } catch {
      // A damaged file holds no logins, so the window asks for them.
      return {};
    }
  }
}
