import { dirname, join, resolve } from 'node:path';
import { BrokerBlocks, levelsIn } from './broker-blocks.ts';
import { parseBrokerAddress, type Address } from './broker-url.ts';
import { command } from './callback-options.ts';
import { BadValue, Findings } from './config-error.ts';
import { parseFilenameSpec } from './filename-spec.ts';
import type { Component, Destination, Rule } from './flow-config.ts';
import { JobLines, splitJobWords } from './job-line.ts';
import { expandHome, readLines, splitOption, splitWords, unquoted, type Line } from './lines.ts';
import {
  judgeUnused,
  naming,
  optionFinder,
  type Directive,
  type Option,
  type Setting,
} from './option-table.ts';
import { flowOptions } from './options.ts';
import { CallbackLines } from './plugins.ts';
import { translateRegex } from './python-regex.ts';
import { parseFlag, parsePair, path, paths, required, string } from './value-types.ts';
import { rejectBareVariable, rejectUnexpanded, Variables } from './variables.ts';

type Table = typeof flowOptions;
export type OptionName = keyof Table;
type DirectiveName = { [Name in OptionName]: Table[Name] extends Directive ? Name : never }[OptionName];

export interface FlowIdentity {
  readonly component: Component;
  /** The config's folder, where that only borrows the component's behaviour: `flow`, `cpost` or `cpump`. */
  readonly folder?: string | undefined;
  /** The value of `${CONFIG}`. */
  readonly configName: string;
  readonly configDir: string;
  readonly literal: boolean;
}

export interface DraftRule {
  readonly rule: Rule;
  readonly groups: number;
  readonly where: string;
  readonly directoryWhere: string | undefined;
}

const findOption = optionFinder(flowOptions);
const INCLUDE_DEPTH_MAX = 32;
const QUEUE_NAMES = new Set(['queueName', 'queueShare']);
/** Their variables are checked once the whole config is known. */
const CHECKED_LATER = new Set([
  'directory',
  'path',
  'rename',
  'baseDir',
  'documentRoot',
  'post_baseDir',
  'post_baseUrl',
  'pollUrl',
  'post_documentRoot',
  'declare',
  ...QUEUE_NAMES,
]);

/** A flow's config while its lines are being read, in order. */
export class Draft {
  readonly flow: FlowIdentity;
  readonly findings = new Findings();
  readonly variables = new Variables((name) => this.#variable(name));
  readonly files = new Set<string>();
  /** The text of every line of each setting. Defaults can depend on later lines, so values come last. */
  readonly given = new Map<string, string[]>();
  /** Where each option was last set. */
  readonly places = new Map<string, string>();
  readonly brokers: Partial<Record<'broker' | 'post_broker', Address | undefined>> = {};
  readonly blocks = { broker: new BrokerBlocks(), post_broker: new BrokerBlocks() };
  readonly rules: DraftRule[] = [];
  readonly declaredUsers = new Map<string, 'source' | 'subscriber'>();
  readonly declaredExchanges = new Set<string>();
  readonly pathLines: Line[] = [];
  readonly callbackLines = new CallbackLines();
  readonly jobLines = new JobLines();
  #shaping: Omit<Destination, 'directory'> = { strip: 0, flatten: '/', filename: undefined };
  readonly #reading: string[] = [];
  #pollBroker: Line | undefined;

  constructor(flow: FlowIdentity) {
    this.flow = flow;
  }

  get destination(): Destination {
    return { directory: this.#last('directory'), ...this.#shaping, job: this.jobLines.capture() };
  }

  /** False if there is no such file. */
  readFile(file: string): boolean {
    this.files.add(file);
    const lines = this.findings.attempt(file, () => readLines(file) ?? 'absent');
    if (lines === 'absent') return false;
    this.#reading.push(file);
    for (const line of lines ?? []) this.findings.attempt(line.where, () => this.#readLine(line));
    this.#reading.pop();
    return true;
  }

  /** Takes the words as they are, with no comments, quotes or variables. */
  setLiteral(where: string, spelling: string, words: readonly string[]): void {
    this.findings.attempt(where, () => {
      const [name, option] = findOption(spelling);
      naming(spelling, () => this.#apply(where, name, option, words));
    });
  }

  /** As in sr3, what defines a component outranks default.conf. */
  startComponent(): void {
    for (const blocks of Object.values(this.blocks)) blocks.markAsDefault();
    const { folder, component } = this.flow;
    if (folder === 'flow' && (component === 'subscribe' || component === 'sarra')) {
      // It borrows the behaviour, and not the defaults.
      this.given.set('mirror', this.given.get('mirror') ?? ['on']);
      this.given.set('download', this.given.get('download') ?? ['off']);
      return;
    }
    for (const name of ['mirror', 'download', 'sleep'] as const) {
      if (flowOptions[name].byComponent?.[this.flow.component] !== undefined) this.given.delete(name);
    }
  }

  /** As in sr3, a poll with no `post_broker` announces to its `broker`. */
  endLines(): void {
    const line = this.#pollBroker;
    if (line && !this.brokers.post_broker && !this.findings.hasProblems) this.#readLine(line);
  }

  #readLine({ where, text }: Line): void {
    const [spelling, rest] = splitOption(text);
    const isPoll = this.flow.component === 'poll';
    const [name, option] = findOption(isPoll && /^destination$/i.test(spelling) ? 'pollUrl' : spelling);
    if (isPoll && name === 'broker') this.#pollBroker = { where, text: `post_broker ${rest}` };
    naming(spelling, () => this.#apply(where, name, option, this.#words(name, option, rest)));
  }

  #words(name: string, option: Option, rest: string): string[] {
    // For these a leading `#` is the value, not a comment.
    if (['subtopic', 'topic', 'flatten'].includes(name) && rest.startsWith('#'))
      rest = rest.replace(/^(\S+).*/s, '"$1"');
    // It quotes another line, whose variables are that line's own.
    if (name === 'trustConfigLine') return [rest];
    if (option.status === 'works' && option.type === command) return [this.variables.expand(rest)];
    const isPath =
      name === 'include' || (option.status === 'works' && (option.type === path || option.type === paths));
    const written = name === 'job' || name === 'jobOptions' ? splitJobWords(rest) : splitWords(rest, isPath);
    if (isPath) written.forEach(rejectBareVariable);
    const words = written.map((word) => this.variables.expand(word, QUEUE_NAMES.has(name) || name === 'job'));
    const isUsed = option.status === 'works' || option.status === 'directive';
    if (isUsed && !CHECKED_LATER.has(name)) words.forEach(rejectUnexpanded);
    return isPath ? [expandHome(words.join(' '))] : words;
  }

  #apply(where: string, name: string, option: Option, words: readonly string[]): void {
    const text = words.join(' ');
    this.places.set(name, where);
    if (option.status === 'works') {
      this.#set(where, name, option, text);
    } else if (option.status === 'directive') {
      this.#direct(where, name as DirectiveName, words, text);
    } else {
      const notice = judgeUnused(option, text);
      if (notice !== undefined) this.findings.notice(where, `${name} ${notice}`);
    }
  }

  #set(where: string, name: string, option: Setting<unknown>, text: string): void {
    if (name === 'inflight' && /^\d[^/]*$/.test(text)) return this.#imply(where, 'fileAgeMin', text);
    option.type.parse(text, option.default);
    if (name === 'path') this.pathLines.push({ where, text });
    this.given.set(name, [...(this.given.get(name) ?? []), text]);
  }

  #imply(where: string, name: OptionName, text: string): void {
    this.#apply(where, name, flowOptions[name], [text]);
  }

  #direct(where: string, name: DirectiveName, words: readonly string[], text: string): void {
    switch (name) {
      case 'broker':
      case 'post_broker':
        return this.#setBroker(where, name, text);
      case 'subtopic':
      case 'topic':
        return this.#addSubtopic(words, name === 'topic');
      case 'accept':
      case 'reject':
        return this.#addRule(where, name === 'accept', words);
      case 'strip':
        return this.#shape({ strip: parseStrip(text) });
      case 'flatten':
        return this.#shape({ flatten: parseFlatten(text) });
      case 'filename':
        return this.#shape({ filename: parseFilenameSpec(text) });
      case 'job':
      case 'jobOptions':
      case 'jobHold':
        return this.jobLines.read(where, name, words);
      case 'include':
        return this.#include(required(text));
      case 'declare':
        return this.#declare(words);
      case 'to_clusters':
        return this.#imply(where, 'header', `to_clusters=${required(text)}`);
      case 'callback':
      case 'callback_prepend':
      case 'plugin':
        return this.#addCallback(where, words, name === 'callback_prepend');
      case 'no_download':
        if (text === '') return this.#imply(where, 'download', 'off');
        if (parseFlag(text))
          this.findings.notice(
            where,
            'notify_only with a value has no effect, as in sr3; write "download off"',
          );
        return;
      case 'set':
        if (!/\.logLevel$/i.test(words[0] ?? ''))
          throw new BadValue('is not available in this version: it is for Python classes');
        return this.findings.notice(where, 'set has no effect: logLevel applies to the whole flow');
    }
  }

  #shape(change: Partial<Destination>): void {
    this.#shaping = { ...this.#shaping, ...change };
  }

  #setBroker(where: string, name: 'broker' | 'post_broker', text: string): void {
    const address = required(text) === 'None' ? undefined : parseBrokerAddress(text);
    if (name === 'post_broker') this.blocks.post_broker.use(this.given);
    this.blocks[name].begin(address, where);
    this.brokers[name] = address;
  }

  #addSubtopic(words: readonly string[], whole: boolean): void {
    if (words.length > 1)
      throw new BadValue('takes one pattern; give each its own line, or quote one that has a space');
    const [exchange, topicPrefix] = ['exchange', 'topicPrefix'].map((name) => levelsIn(this.given, name));
    this.blocks.broker.use(this.given, { pattern: required(words[0] ?? ''), whole, exchange, topicPrefix });
  }

  #addRule(where: string, accept: boolean, [text = '', ...more]: readonly string[]): void {
    const { regex, groups, needle } = translateRegex(required(text), 'match');
    const filename = more.length === 0 ? this.#shaping.filename : parseFilenameSpec(more.join(' '));
    const rule = { accept, pattern: regex, text, needle, ...this.destination, filename };
    this.rules.push({ rule, groups, where, directoryWhere: this.places.get('directory') });
  }

  #include(name: string): void {
    const { configDir, component, folder: own = component } = this.flow;
    const beside = dirname(this.#reading.at(-1) ?? join(configDir, 'default.conf'));
    // Only admin.conf and default.conf sit in the root, and sr3 looks in the component's folder first.
    const folders = new Set([...(beside === configDir ? [] : [beside]), join(configDir, own), configDir]);
    for (const folder of folders) {
      const file = resolve(folder, name);
      if (this.#reading.includes(file) || this.#reading.length > INCLUDE_DEPTH_MAX) {
        throw new BadValue(`makes a loop: ${[...this.#reading, file].join(' includes ')}`);
      }
      if (this.readFile(file)) return;
    }
    throw new BadValue(`cannot find ${name} in ${[...folders].join(' or ')}`);
  }

  #declare([kind = '', ...rest]: readonly string[]): void {
    if (/^(?:env|envvar|var|value)$/i.test(kind)) {
      const [name, value] = parsePair(rest.join(' '));
      this.variables.declare(name, unquoted(value));
    } else if (/^exchange$/i.test(kind)) {
      this.declaredExchanges.add(required(rest.join(' ')));
    } else if (/^(?:source|subscriber|subscribe)$/i.test(kind)) {
      this.declaredUsers.set(required(rest.join(' ')), /^source$/i.test(kind) ? 'source' : 'subscriber');
    } else {
      throw new BadValue('takes env, source, subscriber or exchange');
    }
  }

  #addCallback(where: string, words: readonly string[], first: boolean): void {
    const { configDir, literal } = this.flow;
    const beside = literal ? process.cwd() : dirname(this.#reading.at(-1) ?? '');
    const effect = this.callbackLines.read(words, first, [beside, join(configDir, 'plugins'), configDir]);
    if (typeof effect === 'string') this.findings.notice(where, effect);
    else if (effect) this.#imply(where, ...effect);
  }

  #last(name: string): string | undefined {
    const text = this.given.get(name)?.at(-1);
    return text ? string.parse(text, undefined) : undefined;
  }

  #variable(name: string): string | undefined {
    switch (name) {
      case 'PROGRAM':
      case 'COMPONENT':
        return this.flow.folder ?? this.flow.component;
      case 'INSTANCE':
        return '01';
      case 'CONFIG':
        return this.flow.configName;
      case 'BROKER_USER':
        return this.brokers.broker?.user;
      case 'POST_BROKER_USER':
        return this.brokers.post_broker?.user;
      default:
        return this.#last(name.toLowerCase());
    }
  }
}

function parseStrip(text: string): number | RegExp {
  if (/^\d+$/.test(text)) return Number(text);
  if (/^(?:none|off|false)$/i.test(text)) return 0;
  if (/^[+-]?\d*[.,]?\d+$/.test(text)) throw new BadValue(`takes a whole number or a regex, not "${text}"`);
  // relPath has no leading slash for the regex to find.
  return translateRegex(required(text).replace(/^\//, ''), 'search').regex;
}

function parseFlatten(text: string): string {
  if (/^(?:\/|none|off|false)$/i.test(required(text))) return '/';
  if (/[/\s]|^(?:on|true|yes)$/i.test(text))
    throw new BadValue(`takes the text to put between folder names, such as _, not "${text}"`);
  return text;
}
