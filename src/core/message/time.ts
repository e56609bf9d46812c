import { badMessage, quote } from './limits.ts';

const PLAIN = /^\d{8}T\d{6}(?:\.\d{1,24})?$/;
const VARIANT =
  /^(\d{4})-?(\d\d)-?(\d\d)[T ]?(\d\d):?(\d\d):?(\d\d)(?:[.,](\d{0,24}))?(e-\d\d)?(?:Z|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?$/i;
const DAYS_IN_MONTH = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const MS_IN_400_YEARS = 146_097 * 86_400_000;
const FIRST_SECOND = -62_135_596_800;
const LAST_SECOND = 253_402_300_799;

function pair(text: string, at: number): number {
  return (text.charCodeAt(at) - 48) * 10 + text.charCodeAt(at + 1) - 48;
}

function yearOf(plain: string): number {
  return pair(plain, 0) * 100 + pair(plain, 2);
}

function isOnCalendar(plain: string): boolean {
  const year = yearOf(plain);
  const month = pair(plain, 4);
  const day = pair(plain, 6);
  const isLeapMonth = month === 2 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  const days = isLeapMonth ? 29 : (DAYS_IN_MONTH[month - 1] ?? 0);
  const isOnClock = pair(plain, 9) < 24 && pair(plain, 11) < 60 && pair(plain, 13) < 60;
  return year > 0 && day > 0 && day <= days && isOnClock;
}

function wholeSecondsMs(plain: string): number {
  // Date.UTC takes years below 100 for the 1900s, and the calendar repeats every 400 years.
  const day = Date.UTC(yearOf(plain) + 400, pair(plain, 4) - 1, pair(plain, 6)) - MS_IN_400_YEARS;
  return day + (pair(plain, 9) * 3600 + pair(plain, 11) * 60 + pair(plain, 13)) * 1000;
}

const SECONDS_KEPT = 64;
const formattedSeconds = new Map<number, string>();

function formatSecond(second: number): string {
  let text = formattedSeconds.get(second);
  if (text === undefined) {
    const date = new Date(Math.min(Math.max(second, FIRST_SECOND), LAST_SECOND) * 1000);
    text = date.toISOString().slice(0, 19).replaceAll(/[-:]/g, '');
    if (formattedSeconds.size >= SECONDS_KEPT) formattedSeconds.clear();
    formattedSeconds.set(second, text);
  }
  return text;
}

function fromVariant(text: string): string | undefined {
  const match = VARIANT.exec(text);
  if (!match) return undefined;
  const [, year, month, day, hour, minute, second, digits, exponent, sign, zoneHours, zoneMinutes] = match;
  // sr3 cannot read a leap second, so it becomes the last instant before it.
  const isLeapSecond = second === '60';
  let whole = `${year}${month}${day}T${hour}${minute}${isLeapSecond ? '59' : second}`;
  if (!isOnCalendar(whole)) return undefined;
  if (sign) {
    const offset = Number(`${sign}1`) * (Number(zoneHours) * 3600 + Number(zoneMinutes ?? 0) * 60);
    whole = formatSecond(wholeSecondsMs(whole) / 1000 - offset);
  }
  if (isLeapSecond) return `${whole}.999999999`;
  if (!digits) return whole;
  return exponent ? whole + Number(`0.${digits}${exponent}`).toFixed(9).slice(1) : `${whole}.${digits}`;
}

/** Gives a time in sr3's form. It also reads ISO 8601, v02's form, and the exponent that sr3 can write. */
export function normaliseTime(text: string, name = 'the time'): string {
  if (PLAIN.test(text) && isOnCalendar(text)) return text;
  // Every v02 time takes this path.
  const withT = `${text.slice(0, 8)}T${text.slice(8)}`;
  if (PLAIN.test(withT) && isOnCalendar(withT)) return withT;
  const time = fromVariant(text);
  if (time === undefined) throw badMessage(`${name} is not a valid time: ${quote(text)}`);
  return time;
}

/** Milliseconds since the epoch, with a fraction. */
export function parseTime(text: string): number {
  const plain = normaliseTime(text);
  return wholeSecondsMs(plain) + Number(plain.slice(15)) * 1000;
}

export function formatTime(epochMicros: number): string {
  const micros = Math.round(epochMicros);
  const fraction = ((micros % 1e6) + 1e6) % 1e6;
  return `${formatSecond(Math.round((micros - fraction) / 1e6))}.${String(fraction).padStart(6, '0')}`;
}

/** A key of fixed width that sorts as time does, to the nanosecond. */
export function timeOrder(text: string): string {
  const plain = normaliseTime(text);
  return (plain.length === 15 ? `${plain}.` : plain.slice(0, 25)).padEnd(25, '0');
}
