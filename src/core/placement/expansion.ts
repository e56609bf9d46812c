import strftime from 'strftime';
import type { FlowConfig } from '../config/flow-config.ts';
import { parseTemplate, type MessageVariable, type Part } from '../config/template.ts';
import { urlPath } from '../config/url-path.ts';
import { refusal } from '../errors.ts';
import type { Announcement } from '../message/announcement.ts';
import { quoted } from './names.ts';

/** All that a variable can be filled in from. */
export interface Facts {
  readonly message: Announcement;
  readonly exchange: string;
  readonly match: RegExpExecArray | undefined;
  readonly fileName: string;
  /** One reading of the clock, so that the parts of a path agree at midnight. */
  readonly now: number;
}

export type Expander = (facts: Facts) => string;

/** A field of `T1T2A1A2ii_CCCC_YYGGGg_BBB`, and the range within it. */
const BULLETIN = {
  T1: [0, 0, 1],
  T2: [0, 1, 2],
  A1: [0, 2, 3],
  A2: [0, 3, 4],
  ii: [0, 4, 6],
  CCCC: [1, 0, Infinity],
  YY: [2, 0, 2],
  GG: [2, 2, 4],
  Gg: [2, 4, 6],
  BBB: [3, 0, 3],
} as const;
const RECEIPT_TIME = {
  RYYYY: [0, 4],
  RMM: [4, 6],
  RDD: [6, 8],
  RHH: [8, 10],
  RMN: [10, 12],
  RSS: [12, 14],
} as const;

const utcTime = strftime.utc();

export function partsOf(config: FlowConfig, text: string): Part[] {
  return config.literal ? [{ kind: 'text', text }] : parseTemplate(text, config.options);
}

/** Fills in the variables that need no message, and leaves the others as they are. */
export function expandSetting(config: FlowConfig, text: string, now = Date.now()): string {
  const expanded = partsOf(config, text).map((part) => {
    if (part.kind === 'text') return part.text;
    if (part.kind === 'clock') return clock(part)(now);
    return part.name === 'SOURCE' ? ownSource(config) : `\${${part.name}}`;
  });
  return expanded.join('');
}

/** Values are joined and never read again, so `${…}` in a message stays plain text. */
export function compile(config: FlowConfig, parts: readonly Part[]): Expander {
  const expanders = parts.map((part) => compilePart(config, part));
  return (facts) => {
    let text = '';
    for (const expand of expanders) text += expand(facts);
    return text;
  };
}

function compilePart(config: FlowConfig, part: Part): Expander {
  switch (part.kind) {
    case 'text':
      return () => part.text;
    case 'clock': {
      const format = clock(part);
      return ({ now }) => format(now);
    }
    case 'group':
      return ({ match, message }) =>
        match?.[part.index] ??
        missing(part.name, `no accept line captured that group from ${quoted(message.relPath)}`);
    case 'message':
      return messageVariable(config, part.name);
  }
}

function clock({ format, offsetMs, utc }: Part & { kind: 'clock' }): (now: number) => string {
  const step = format.includes('%f') ? 1 : 1000;
  let tick = Number.NaN;
  let text = '';
  return (now) => {
    const time = now + offsetMs;
    if (Math.floor(time / step) !== tick) {
      tick = Math.floor(time / step);
      // Python's %f is microseconds; the library's %L is milliseconds.
      const known = format.replace(/%./g, (code) => (code === '%f' ? '%L000' : code));
      text = (utc ? utcTime : strftime)(known, new Date(time));
    }
    return text;
  };
}

function messageVariable(config: FlowConfig, name: MessageVariable): Expander {
  switch (name) {
    case 'SOURCE':
      return source(config);
    case 'BUP':
      return ({ message }) => urlPath(message.baseUrl);
    case 'BUPL':
      return ({ message }) => urlPath(message.baseUrl).split('/').at(-1) ?? '';
    case 'RYYYY':
    case 'RMM':
    case 'RDD':
    case 'RHH':
    case 'RMN':
    case 'RSS': {
      const [start, end] = RECEIPT_TIME[name];
      return ({ fileName, now }) =>
        (fileName.split(':')[6] ?? utcTime('%Y%m%d%H%M%S', new Date(now))).slice(start, end);
    }
    default: {
      const [field, start, end] = BULLETIN[name];
      return ({ fileName }) =>
        fileName.split(':', 1)[0]?.split('_')[field]?.slice(start, end) ??
        (name === 'BBB' ? '' : missing(name, `${quoted(fileName)} is not named like a bulletin`));
    }
  }
}

function ownSource({ options, output, input }: FlowConfig): string {
  return options.source ?? output?.broker.user ?? input?.broker.user ?? '';
}

function source(config: FlowConfig): Expander {
  const { sourceFromMessage, sourceFromExchange, source: named } = config.options;
  const own = ownSource(config);
  return ({ message, exchange }) => {
    if (sourceFromMessage && message.source) return message.source;
    if (!sourceFromExchange || named !== undefined) return own;
    return (
      /^xs_([^_]+)/.exec(exchange)?.[1] ??
      missing('SOURCE', `the exchange ${quoted(exchange)} is not named xs_<source>`)
    );
  };
}

function missing(name: string, reason: string): never {
  throw refusal(`\${${name}} has no value: ${reason}`, 422);
}
