import { BadValue } from './config-error.ts';
import type { Component } from './flow-config.ts';
import { suggestion } from './suggestion.ts';
import type { ValueType } from './value-types.ts';

interface Described {
  /** For an option that is ignored or refused, the reason, worded to follow a colon. */
  readonly help: string;
  readonly synonyms: readonly string[];
}

/** An option with a value that the program reads. */
export interface Setting<T> extends Described {
  readonly status: 'works';
  readonly type: ValueType<T>;
  readonly default: T;
  readonly byComponent?: Readonly<Partial<Record<Component, T>>>;
  /** The default of a flow that feeds a Pitcher pump from outside. */
  readonly toLink?: T;
}

/** A line that does something other than hold a value. */
export interface Directive extends Described {
  readonly status: 'directive';
  readonly syntax: string;
}

/** An option with no behaviour here: passed over with a notice, or refused. */
export interface Unused extends Described {
  readonly status: 'notice' | 'refused';
  readonly type: ValueType<unknown>;
  /** Values that ask for nothing, and so need no notice or refusal. */
  readonly inert: readonly unknown[];
}

export type Option = Setting<unknown> | Directive | Unused;
export type OptionTable = Readonly<Record<string, Option>>;

/** The value of each setting in a table. */
export type ValuesOf<Table> = {
  readonly [
    Name in keyof Table as Table[Name] extends Setting<unknown> ? Name : never
  ]: Table[Name] extends Setting<infer T> ? T : never;
};

export function setting<T>(
  type: ValueType<T>,
  byDefault: NoInfer<T>,
  help: string,
  synonyms: readonly string[] = [],
  otherDefaults: Pick<Setting<NoInfer<T>>, 'byComponent' | 'toLink'> = {},
): Setting<T> {
  return { status: 'works', type, default: byDefault, help, synonyms, ...otherDefaults };
}

export function directive(syntax: string, help: string, synonyms: readonly string[] = []): Directive {
  return { status: 'directive', syntax, help, synonyms };
}

function unused(status: Unused['status']) {
  return (
    type: ValueType<unknown>,
    help: string,
    synonyms: readonly string[] = [],
    inert: readonly unknown[] = [false, 0, undefined],
  ): Unused => ({ status, type, help, synonyms, inert });
}

export const ignored = unused('notice');
export const refused = unused('refused');

/** Finds an option by any of its names, in any letter case. Throws `BadValue` with a suggestion. */
export function optionFinder(table: OptionTable): (name: string) => readonly [name: string, option: Option] {
  const entries = Object.entries(table);
  const spellings = entries.flatMap((entry) =>
    [entry[0], ...entry[1].synonyms].map((spelling) => [spelling, entry] as const),
  );
  const index = new Map(spellings.map(([spelling, entry]) => [spelling.toLowerCase(), entry]));
  return (name) => {
    const entry = index.get(name.toLowerCase());
    if (entry !== undefined) return entry;
    const known = spellings.map(([spelling]) => spelling).filter((spelling) => spelling.length > 3);
    throw new BadValue(`unknown option "${name.slice(0, 60)}"${suggestion(name.slice(0, 60), known)}`);
  };
}

/** Every setting's value: its default, changed by each of its lines in turn. */
export function valuesOf<Table extends OptionTable>(
  table: Table,
  given: ReadonlyMap<string, readonly string[]>,
  defaultOf: (option: Setting<unknown>) => unknown = (option) => option.default,
): ValuesOf<Table> {
  const values: Record<string, unknown> = {};
  for (const [name, option] of Object.entries(table)) {
    if (option.status !== 'works') continue;
    const texts = given.get(name) ?? [];
    values[name] = texts.reduce((before, text) => option.type.parse(text, before), defaultOf(option));
  }
  return values as ValuesOf<Table>;
}

/** The notice that a line with an unused option deserves, if any. Throws `BadValue` to refuse it. */
export function judgeUnused(option: Unused, text: string): string | undefined {
  const value = option.type.parse(text, undefined);
  if (option.inert.includes(value)) return undefined;
  if (option.status === 'refused') throw new BadValue(`is not available in this version: ${option.help}`);
  return `has no effect: ${option.help}`;
}

/** Runs a step whose complaints are worded to follow the option's name. */
export function naming<T>(name: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw error instanceof BadValue ? new BadValue(`${name} ${error.message}`) : error;
  }
}
