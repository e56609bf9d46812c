import type { Rule } from '../config/flow-config.ts';

export interface RuleMatch {
  readonly rule: Rule;
  readonly match: RegExpExecArray;
}

const BLOCK_SIZE = 32;

/** Finds the first rule that matches a URL. One search for their needles rules out a whole block of rules. */
export class RuleList {
  readonly #blocks: Array<{ readonly anyNeedle: RegExp; readonly rules: readonly Rule[] }> = [];

  constructor(all: readonly Rule[]) {
    for (let start = 0; start < all.length; start += BLOCK_SIZE) {
      const rules = all.slice(start, start + BLOCK_SIZE);
      this.#blocks.push({
        anyNeedle: new RegExp(rules.map(({ needle }) => RegExp.escape(needle)).join('|')),
        rules,
      });
    }
  }

  find(url: string): RuleMatch | undefined {
    for (const { anyNeedle, rules } of this.#blocks) {
      if (!anyNeedle.test(url)) continue;
      for (const rule of rules) {
        const match = url.includes(rule.needle) && rule.pattern.exec(url);
        if (match) return { rule, match };
      }
    }
    return undefined;
  }
}
