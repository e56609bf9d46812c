import { BadValue } from './config-error.ts';
import { setting } from './option-table.ts';
import { list, paths, type ValueType } from './value-types.ts';

const keys: ValueType<readonly string[]> = {
  name: 'list of keys',
  parse(text, before) {
    if (/^(?:[\w-]{43}|None)$/.test(text)) return list.parse(text, before);
    throw new BadValue('takes the key that "pitcher config keygen" prints, of 43 characters');
  },
};

/** What a host lets config bundles do. No bundle may set these. */
export const trustOptions = {
  trustConfigKey: setting(
    keys,
    [],
    "Takes [config bundles](config-bundles.md) signed with this key, over the flow's link. Each line adds one.",
  ),
  trustConfigFolder: setting(
    paths,
    [],
    'A folder that configs from bundles may fill or send from. Each line adds one.',
  ),
  trustConfigLine: setting(
    list,
    [],
    'A line that bundles may hold although it runs a command, loads a plug-in or reads the environment. Each line adds one.',
  ),
};
