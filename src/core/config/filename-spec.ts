import { BadValue } from './config-error.ts';
import { suggestion } from './suggestion.ts';
import { required } from './value-types.ts';

const KEYWORDS = ['WHATFN', 'HEADFN', 'SENDER', 'NONE', 'NONESENDER', 'TIME'];

/** Checks the value of `filename`, or the same after an `accept` regex. `None` is not `NONE`: it unsets. */
export function parseFilenameSpec(text: string): string | undefined {
  if (required(text) === 'None') return undefined;
  for (const part of text.split(':')) {
    if (part.startsWith('DESTFNSCRIPT='))
      throw new BadValue('has DESTFNSCRIPT, but Python plug-ins cannot run in Pitcher');
    if (!KEYWORDS.includes(part) && !/^(?:DESTFN|SATNET)=./.test(part)) {
      const hint = /^[A-Z]+$/.test(part) ? suggestion(part, KEYWORDS) : ' (in a regex, write a space as \\s)';
      throw new BadValue(`has "${part}", which is not a filename keyword${hint}`);
    }
    if (part.includes('/')) throw new BadValue(`has "${part}", but a file name cannot hold a /`);
  }
  return text;
}
