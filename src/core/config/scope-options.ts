import { describe } from '../errors.ts';
import { parsePumps, parseReaders, pumpOf } from '../message/scope.ts';
import { BadValue } from './config-error.ts';
import type { FlowConfig } from './flow-config.ts';
import { naming, setting } from './option-table.ts';
import { required, type ValueType } from './value-types.ts';

type Names = readonly string[];

function names(name: string, parse: (text: string) => string[]): ValueType<Names> {
  return {
    name,
    parse(text, before) {
      if (required(text) === 'None') return [];
      try {
        const added = parse(text);
        return added.length === 0 ? [] : [...new Set([...before, ...added])];
      } catch (error) {
        throw new BadValue(describe(error));
      }
    },
  };
}

const pumps = names('PUMP,…', parsePumps);
const readers = names('USER@PUMP,…', parseReaders);

/** The pumps that another pump leads to. */
export const reach: ValueType<Names | undefined> = {
  name: 'PUMP,…',
  parse(text) {
    const named = text.trim() === '*' ? [] : pumps.parse(text, []);
    return named.length === 0 && text !== 'None' ? ['*'] : named;
  },
};

export const scopeOptions = {
  to: setting(
    pumps,
    [],
    'Only subscribers of these pumps get the files. Each line adds to them. See [Security](security.md).',
  ),
  readers: setting(readers, [], 'Makes the files private to these users. Each line adds to them.'),
};

/** Why a flow could not keep the promise that its `to` and `readers` make, if it could not. */
export function scopeProblem(
  { to, readers: named }: { readonly to: Names; readonly readers: Names },
  postsToPump: boolean,
): string | undefined {
  if (to.length + named.length === 0) return undefined;
  if (!postsToPump) {
    const option = named.length > 0 ? 'readers' : 'to';
    return `${option} needs a post_broker line with a pitcher:// link: only a pump keeps files from others`;
  }
  const stranded = named.find((reader) => ![undefined, ...to].includes(pumpOf(reader)));
  return to.length > 0 && stranded ? `readers names ${stranded}, but to leaves out that pump` : undefined;
}

/** A config whose `to` or `readers` is replaced, as by a flag. */
export function withScope(
  config: FlowConfig,
  given: { readonly to?: string | undefined; readonly readers?: string | undefined },
): FlowConfig {
  const read = (name: 'to' | 'readers'): Names => {
    const text = given[name];
    // A script's missing value must not make a file public.
    if (text === 'None') throw new BadValue(`--${name} takes names, not None`);
    return text === undefined
      ? config.options[name]
      : naming(`--${name}`, () => scopeOptions[name].type.parse(text, []));
  };
  const options = { ...config.options, to: read('to'), readers: read('readers') };
  const problem = scopeProblem(options, config.output?.broker.kind === 'link');
  if (problem !== undefined) throw new BadValue(problem);
  return { ...config, options };
}
