import { BadValue } from './config-error.ts';
import { setting } from './option-table.ts';
import { duration, required, type ValueType } from './value-types.ts';

/** Each line adds its items. `read` gives NaN for one that is out of form. */
function items(name: string, wanted: string, read: (item: string) => number): ValueType<readonly number[]> {
  const parse = (item: string): number => {
    if (Number.isNaN(read(item)))
      throw new BadValue(`takes ${wanted}, with commas between them, not "${item}"`);
    return read(item);
  };
  return {
    name,
    parse: (text, before) => [
      ...before,
      ...required(text)
        .split(/[\s,]+/)
        .filter(Boolean)
        .map(parse),
    ],
  };
}

function below(limit: number, item = ''): number {
  return /^\d\d?$/.test(item) && Number(item) < limit ? Number(item) : Number.NaN;
}

function minuteOfDay(item: string): number {
  const [, hour, minute] = /^(\d\d?):(\d\d)$/.exec(item) ?? [];
  return 60 * below(24, hour) + below(60, minute);
}

/** When a poll, or a `flow` with a callback that gathers, looks for files. gather/timetable.ts reads them. */
export const timetableOptions = {
  scheduled_interval: setting(duration, 0, 'Look for files this often. It outranks the timetable below.'),
  scheduled_hour: setting(
    items('list of hours', 'hours from 0 to 23', (item) => below(24, item)),
    [],
    'The hours, in UTC, in which to look for files. Unset, it is every hour.',
  ),
  scheduled_minute: setting(
    items('list of minutes', 'minutes from 0 to 59', (item) => below(60, item)),
    [],
    'The minutes of those hours. Unset, it is minute 0.',
  ),
  scheduled_time: setting(
    items('list of HH:MM', 'times such as 06:30', minuteOfDay),
    [],
    'Further times of day, in UTC.',
  ),
};
