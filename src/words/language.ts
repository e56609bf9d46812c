import type { Settings } from '../contract/requests.ts';
import { en, type Words } from './en.ts';
import { fr } from './fr.ts';

/** The locale to write in: the first of the system's that has the wanted language, for its dates and numbers. */
export function localeFor(chosen: Settings['language'], system: readonly string[]): string {
  const wanted = chosen === 'system' ? /^(en|fr)(-|$)/ : new RegExp(`^${chosen}(-|$)`);
  return system.find((locale) => wanted.test(locale)) ?? (chosen === 'system' ? 'en' : chosen);
}

export function wordsIn(locale: string): Words {
  return locale.startsWith('fr') ? fr : en;
}
