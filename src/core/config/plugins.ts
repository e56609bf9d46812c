import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { PluginFactory } from '../plugins/plugin.ts';
import { BadValue, type Findings } from './config-error.ts';
import { expandHome } from './lines.ts';
import type { Options } from './options.ts';
import { suggestion } from './suggestion.ts';
import { required } from './value-types.ts';

const WITH_CODE = {
  'accept.httptohttps': 'fetches http: URLs by https:',
  'accept.pathreplace': 'replaces text in target paths, by pathReplace',
  'accept.sftp_absolute': 'reads an SFTP URL with no path as starting at /',
  'accept.tolocalfile': 'reads announced files from below baseDir on this host',
  'accept.trim_legacy_fields': 'drops times, source and legacy members from what is announced',
  'filter.fdelay': 'waits until an announcement is fdelay old, and drops removals',
  run: 'runs the commands of the run_… options',
  scheduled: 'announces each path on a timetable, in the flow component',
  'work.delete': 'removes files after the work, by delete_source and delete_destination',
  'work.rxpipe': 'writes each delivered path to rxpipe_name',
} as const;

/** The sr3 callbacks that need no Python here, with what each does. */
export const BUILT_IN_CALLBACKS = {
  ...WITH_CODE,
  block_reassembly: 'changes nothing: files always arrive whole',
  'gather.file': 'posts or watches path, in the flow component',
  'gather.message': 'reads a queue, in the flow component',
  log: 'logs each file',
  'nodupe.data': 'the same as nodupe_basis data',
  'nodupe.name': 'the same as nodupe_basis name',
  'post.message': 'changes nothing: post_broker is enough',
  report: 'changes nothing: report_broker is enough',
} as const;

/** The last three are loaded by options and components alone. */
export type BuiltInName = keyof typeof WITH_CODE | 'log.metrics' | 'log.reports' | 'log.thresholds';

export type Callback =
  | BuiltInName
  | { readonly file: string; readonly args: readonly string[] }
  | { readonly factory: PluginFactory };

type Line = readonly [option: 'logEvents' | 'nodupe_basis', value: string];

const SAME_AS_LINE = new Map<string, Line>([
  ['log', ['logEvents', '+after_accept']],
  ['file_log', ['logEvents', '+after_work']],
  ['post_log', ['logEvents', '+after_post']],
  ['nodupe.data', ['nodupe_basis', 'data']],
  ['nodupe.name', ['nodupe_basis', 'name']],
]);
const V2_NAMES = new Map([
  ['msg_log', 'log'],
  ['msg_rawlog', 'log'],
  ['msg_2localfile', 'accept.tolocalfile'],
  ['msg_fdelay', 'filter.fdelay'],
  ['msg_http_to_https', 'accept.httptohttps'],
  ['msg_replace_new_dir', 'accept.pathreplace'],
  ['file_rxpipe', 'work.rxpipe'],
]);
const DROPPED =
  /^(?:(?:file|msg|post)_total(?:_save)?|post_rate_limit|hb_(?:log|memory|cache|retry|pulse|sanity))$/;
const SERVED_OPTIONS: ReadonlyArray<readonly [BuiltInName, RegExp]> = [
  ['accept.pathreplace', /^pathReplace/],
  ['filter.fdelay', /^fdelay$/],
  ['run', /^run_/],
  ['work.rxpipe', /^rxpipe_name$/],
];

export const NO_PYTHON =
  'Python does not run here; docs/plug-ins.md lists the built-in callbacks, and shows how to write one in JavaScript';

/** sr3 takes `a.b`, `sarracenia.flowcb.a.b.B` and, from v2, `b.py` for the same. */
function shortName(name: string): string {
  const short = name
    .toLowerCase()
    .replace(/^sarracenia\.flowcb\.|\.py$/g, '')
    .replace(/(?<=^|\.)(\w+)\.\1$/, '$1');
  return V2_NAMES.get(short) ?? short;
}

function findModule(name: string, folders: readonly string[]): string {
  const file = folders
    .map((folder) => resolve(folder, expandHome(name)))
    .find((each) => statSync(each, { throwIfNoEntry: false })?.isFile());
  if (file === undefined) throw new BadValue(`cannot find ${name} in ${[...new Set(folders)].join(' or ')}`);
  return file;
}

/** A config's `callback` and `plugin` lines, in the order in which they run. */
export class CallbackLines {
  /** The short name of every sr3 callback that was asked for. */
  readonly names = new Set<string>();
  readonly #callbacks: Callback[] = [];

  get files(): string[] {
    return this.#callbacks.flatMap((each) => (typeof each === 'object' && 'file' in each ? each.file : []));
  }

  /** Returns the line that it stands for, if any, or a notice. Throws `BadValue`. */
  read(
    [name = '', ...args]: readonly string[],
    first: boolean,
    folders: readonly string[],
  ): Line | string | undefined {
    const add = (callback: Callback): undefined => {
      if (!this.#callbacks.includes(callback)) this.#callbacks.splice(first ? 0 : Infinity, 0, callback);
    };
    if (/\.[cm]?[jt]s$/i.test(required(name))) return add({ file: findModule(name, folders), args });
    const short = shortName(name);
    if (DROPPED.test(short)) return `${name} has no effect: sr3 drops this v2 plug-in too`;
    if (short !== 'none' && !SAME_AS_LINE.has(short) && !Object.hasOwn(BUILT_IN_CALLBACKS, short))
      throw new BadValue(
        `${name} is not built in: ${NO_PYTHON}${suggestion(short, Object.keys(BUILT_IN_CALLBACKS))}`,
      );
    if (args.length > 0) throw new BadValue('takes one name; give each its own line');
    this.names.add(short);
    return Object.hasOwn(WITH_CODE, short) ? add(short as BuiltInName) : SAME_AS_LINE.get(short);
  }

  /** With those that options and the component call for. `places` tells where each option was set. */
  finish(
    options: Options,
    isReport: boolean,
    places: ReadonlyMap<string, string>,
    findings: Findings,
  ): Callback[] {
    for (const [callback, pattern] of SERVED_OPTIONS) {
      for (const [option, where] of this.names.has(callback) ? [] : places) {
        if (pattern.test(option))
          findings.notice(where, `${option} has no effect without "callback ${callback}"`);
      }
    }
    const warns = Object.entries(options).some(
      ([name, value]) => (name === 'messageRateMin' || name.startsWith('runStateThreshold_')) && value !== 0,
    );
    const implied: ReadonlyArray<readonly [BuiltInName, boolean]> = [
      ['work.delete', options.delete_source || options.delete_destination],
      ['log.metrics', options.logMetrics],
      ['log.reports', isReport],
      ['log.thresholds', warns],
    ];
    const all = [
      ...new Set([...this.#callbacks, ...implied.flatMap(([name, wanted]) => (wanted ? name : []))]),
    ];
    // A dry run shows where files would go, and nothing in it may act.
    return options.dry_run
      ? all.filter((each) => typeof each === 'string' && /^(?:accept\.|scheduled)/.test(each))
      : all;
  }
}
