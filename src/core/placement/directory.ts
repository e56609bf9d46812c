import { resolve } from 'node:path';
import type { Destination, FlowConfig } from '../config/flow-config.ts';
import type { Part } from '../config/template.ts';
import { partsOf } from './expansion.ts';

const SLASH: Part = { kind: 'text', text: '/' };

/** The template of the folder that a destination names, with `/` between its segments. */
export function directoryParts(
  config: FlowConfig,
  directory: Destination['directory'],
  windows: boolean,
): Part[] {
  return partsOf(config, directory ?? config.options.post_baseDir ?? '').flatMap((part): Part[] => {
    if (part.kind === 'text' && windows) return [{ kind: 'text', text: part.text.replaceAll('\\', '/') }];
    // A URL's path starts a segment of its own, so `/data${BUP}` stays inside /data.
    return part.kind === 'message' && part.name === 'BUP' ? [SLASH, part] : [part];
  });
}

/** Cuts a template before the first segment that holds such a part. */
export function cutBefore(
  parts: readonly Part[],
  varies: (part: Part) => boolean,
): [head: Part[], tail: Part[]] {
  const first = parts.findIndex(varies);
  if (first === -1) return [[...parts], []];
  const cut = parts.slice(0, first).findLastIndex((part) => part.kind === 'text' && part.text.includes('/'));
  const shared = parts[cut];
  if (shared?.kind !== 'text') return [[], [...parts]];
  const end = shared.text.lastIndexOf('/') + 1;
  return [
    [...parts.slice(0, cut), { kind: 'text', text: shared.text.slice(0, end) }],
    [{ kind: 'text', text: shared.text.slice(end) }, ...parts.slice(cut + 1)],
  ];
}

/** The absolute, unchanging start of every directory that a flow may write to. */
export function fixedRoots(config: FlowConfig): string[] {
  if (!config.options.download || config.component === 'sender') return [];
  return [...new Set(writtenRoots(config).map((root) => resolve(root)))];
}

/** The same as the config writes them, so perhaps relative, and for a sender on its server. */
export function writtenRoots(config: FlowConfig): string[] {
  const destinations: Destination[] = config.rules.filter((rule) => rule.accept);
  const takesAll = config.rules.some((rule) => rule.text === '.*');
  if (config.options.acceptUnmatched && !takesAll) destinations.push(config.unmatched);
  return destinations.map(({ directory }) => {
    const parts = directoryParts(config, directory, process.platform === 'win32');
    const [head] = cutBefore(parts, (part) => part.kind !== 'text');
    return head.map((part) => (part.kind === 'text' ? part.text : '')).join('');
  });
}
