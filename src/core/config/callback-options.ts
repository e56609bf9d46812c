import { BadValue } from './config-error.ts';
import { splitWords } from './lines.ts';
import { directive, setting } from './option-table.ts';
import { count, duration, flag, path, rate, required, setOf, size, type ValueType } from './value-types.ts';

/** The reader leaves a line of this type in one piece, so that its quotes still hold. */
export const command: ValueType<readonly string[]> = {
  name: 'command',
  parse: (text) => (required(text) === 'None' ? [] : splitWords(text)),
};

const replacements: ValueType<readonly (readonly [before: string, after: string])[]> = {
  name: 'list of old,new',
  parse(text, earlier) {
    const [before, after, ...more] = required(text).split(/ ?, ?/);
    if (!before || after === undefined || more.length > 0)
      throw new BadValue(`takes two texts with a comma between them, such as old,new, not "${text}"`);
    return [...earlier, [before, after]];
  },
};

const PATH_FIELDS = ['dir', 'file', 'rename', 'hlink', 'link'];

/** Callbacks, and the options that the built-in ones read. */
export const callbackOptions = {
  callback: directive(
    'name or file [argument…]',
    "Adds one of sr3's callbacks that is built in, or a JavaScript plug-in. See [Plug-ins](plug-ins.md).",
    ['flowcb', 'flow_callback', 'flowCallback', 'fcb'],
  ),
  callback_prepend: directive('name or file [argument…]', 'The same, ahead of those added so far.', [
    'cbp',
    'flow_callback_prepend',
    'flowcb_prepend',
    'fcbp',
    'flowCallbackPrepend',
  ]),
  delete_source: setting(
    flag,
    false,
    'Remove the announced file, if it is on this host below `baseDir`, once the flow is done with it.',
  ),
  delete_destination: setting(flag, false, 'Remove each download once the flow is done with it.', [
    'discard',
    'd',
    'download-and-discard',
  ]),
  fdelay: setting(duration, 60_000, 'For `filter.fdelay`: how old an announcement must be.', ['msg_fdelay']),
  pathReplace: setting(
    replacements,
    [],
    'For `accept.pathreplace`: a text and its replacement. Each line adds one.',
    ['msg_replace_new_dir'],
  ),
  pathReplaceFields: setting(setOf(PATH_FIELDS), new Set(PATH_FIELDS), 'Where `pathReplace` applies.'),
  rxpipe_name: setting(path, undefined, 'For `work.rxpipe`: the named pipe, or file, that gets each path.', [
    'file_rxpipe_name',
  ]),
  run_start: setting(command, [], 'For `run`: a command to run before the flow starts.'),
  run_gather: setting(command, [], 'For `run`: a command to run every `sleep`, or every 5 s.'),
  run_accept_item: setting(command, [], "For `run`: a command that gets each accepted file's path."),
  run_work_item: setting(command, [], "For `run`: a command that gets each delivered file's path."),
  run_accept: setting(command, [], 'For `run`: a command to run after files were accepted.'),
  run_work: setting(command, [], 'For `run`: a command to run after files were delivered or passed on.'),
  run_post: setting(command, [], 'For `run`: a command to run after `run_work`.'),
  run_housekeeping: setting(command, [], 'For `run`: a command to run every `housekeeping`.'),
  run_stop: setting(command, [], 'For `run`: a command to run when the flow stops.'),
  logMetrics: setting(flag, false, "Log the flow's counts and rates every `housekeeping`."),
  runStateThreshold_idle: setting(
    duration,
    0,
    'Warn, in the log and `status`, after this long with no file.',
  ),
  runStateThreshold_lag: setting(
    duration,
    0,
    'Warn when files are dealt with this long after their announcement.',
  ),
  runStateThreshold_reject: setting(count, 0, 'Warn when more than this percentage of files is skipped.'),
  runStateThreshold_retry: setting(count, 0, 'Warn when more than this many files wait for another try.'),
  runStateThreshold_slow: setting(size, 0, 'Warn below this many bytes a second.'),
  messageRateMin: setting(rate, 0, 'Warn below this many files a second.'),
};
