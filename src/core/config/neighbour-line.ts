import { BadValue } from './config-error.ts';
import { naming, optionFinder, setting, type ValuesOf, valuesOf } from './option-table.ts';
import { reach } from './scope-options.ts';
import { parsePair, size, type ValueType } from './value-types.ts';

const limit: ValueType<number | undefined> = {
  name: size.name,
  parse: (text) => (text === 'default' ? undefined : size.parse(text, 0)),
};

/** What one sender may put into a pump. Unset leaves it to pump.conf, and 0 is no limit. */
export const limitOptions = {
  fileSizeMax: setting(limit, undefined, 'refuse larger files'),
  byteRateMax: setting(limit, undefined, 'take at most this many bytes a second'),
  quota: setting(limit, undefined, 'hold further files while this much waits to be taken'),
};
export type Limits = Partial<ValuesOf<typeof limitOptions>>;

const neighbourOptions = {
  ...limitOptions,
  reaches: setting(reach, undefined, 'the pumps that it leads to'),
};
export type NeighbourSettings = ValuesOf<typeof neighbourOptions>;

const findSetting = optionFinder(neighbourOptions);
const ALLOWED = { upstream: ['fileSizeMax', 'byteRateMax', 'quota'], downstream: ['reaches', 'byteRateMax'] };

/** Reads `LINK [NAME=VALUE…]`. Throws `BadValue`. */
export function parseNeighbour(
  direction: keyof typeof ALLOWED,
  text: string,
): { link: string; settings: NeighbourSettings } {
  const [link = '', ...pairs] = text.split(/ (?=\w+ ?=)/);
  const given = new Map<string, string[]>();
  for (const [spelling, value] of pairs.map(parsePair)) {
    const [name, option] = findSetting(spelling);
    if (option.status !== 'works' || !ALLOWED[direction].includes(name))
      throw new BadValue(`takes ${ALLOWED[direction].join(', ')} after its link, not ${name}`);
    naming(name, () => option.type.parse(value, undefined));
    given.set(name, [value]);
  }
  return { link, settings: valuesOf(neighbourOptions, given) };
}
