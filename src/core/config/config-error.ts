import { hideSecrets } from './secrets.ts';

/** A config that cannot be used. The message has one `file:line: cause` line for each problem. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
  readonly problems: readonly string[];

  constructor(problems: readonly string[]) {
    const shown = [...new Set(problems)].map(hideSecrets);
    super(shown.join('\n'));
    this.problems = shown;
  }
}

/** A problem whose place is known only to the caller. */
export class BadValue extends Error {}

/** Gathers all that is wrong or idle in a config, so that one run shows it all. */
export class Findings {
  readonly #problems: string[] = [];
  readonly #notices = new Map<string, string>();

  get notices(): string[] {
    return [...this.#notices.values()];
  }

  get hasProblems(): boolean {
    return this.#problems.length > 0;
  }

  problem(where: string, cause: string): void {
    this.#problems.push(`${where}: ${cause}`);
  }

  /** The same words are given once, at their first place. */
  notice(where: string, text: string): void {
    if (!this.#notices.has(text)) this.#notices.set(text, hideSecrets(`${where}: ${text}`));
  }

  /** Runs a step, and records a `BadValue` from it as a problem at that place. */
  attempt<T>(where: string, step: () => T): T | undefined {
    try {
      return step();
    } catch (error) {
      if (!(error instanceof BadValue)) throw error;
      this.problem(where, error.message);
      return undefined;
    }
  }

  throwIfAny(): void {
    if (this.hasProblems) throw new ConfigError(this.#problems);
  }
}
