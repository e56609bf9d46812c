import { BadValue } from './config-error.ts';
import { required } from './value-types.ts';

/** What becomes of one of sr3's Python plug-ins here. */
export type PluginEffect = { readonly logs: string } | 'built-in' | 'dropped';

const EFFECTS: ReadonlyArray<readonly [RegExp, PluginEffect]> = [
  [/^(?:log(?:\.log)?|msg_log|msg_rawlog)$/, { logs: 'after_accept' }],
  [/^file_log$/, { logs: 'after_work' }],
  [/^post_log$/, { logs: 'after_post' }],
  [
    /^(?:none|report(?:\.report)?|(?:gather|post)\.message(?:\.message)?|gather\.file(?:\.file)?)$/,
    'built-in',
  ],
  [
    /^(?:(?:file|msg|post)_total(?:_save)?|post_rate_limit|hb_(?:log|memory|cache|retry|pulse|sanity))$/,
    'dropped',
  ],
];

/** Throws `BadValue` for a plug-in whose behaviour Pitcher lacks. */
export function pluginEffect(name: string): PluginEffect {
  const short = required(name)
    .toLowerCase()
    .replace(/^sarracenia\.flowcb\.|\.py$/g, '');
  const effect = EFFECTS.find(([names]) => names.test(short))?.[1];
  if (effect === undefined)
    throw new BadValue(`${name} is not available in this version: plug-ins are not run`);
  return effect;
}
