import type { Ledger } from './ledger.ts';

/** What one config has posted under each `--id` key. These rows are never pruned. */
export class PostKeys {
  readonly #ledger: Ledger;
  readonly #config: string;

  constructor(ledger: Ledger, config: string) {
    this.#ledger = ledger;
    this.#config = config;
  }

  contentOf(key: string, path: string): string | undefined {
    const sql = 'SELECT content FROM post_keys WHERE config = ? AND key = ? AND path = ?';
    return this.#ledger.get<{ content: string }>(sql, this.#config, key, path)?.content;
  }

  set(key: string, path: string, content: string): void {
    this.#ledger.run('REPLACE INTO post_keys VALUES (?, ?, ?, ?)', this.#config, key, path, content);
  }

  remove(key: string, path: string): void {
    this.#ledger.run(
      'DELETE FROM post_keys WHERE config = ? AND key = ? AND path = ?',
      this.#config,
      key,
      path,
    );
  }
}
