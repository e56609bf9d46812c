import { locale, words } from './state.ts';

const BYTE_UNITS = ['byte', 'kilobyte', 'megabyte', 'gigabyte', 'terabyte'] as const;
const TIME_UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1000],
] as const;

function measured(amount: number, unit: string): string {
  const maximumFractionDigits = amount < 10 ? 1 : 0;
  const unitDisplay = unit === 'byte' ? 'long' : 'short';
  return amount.toLocaleString(locale.value, { style: 'unit', unit, unitDisplay, maximumFractionDigits });
}

function scaled(bytes: number, leastPower: number, suffix: string): string {
  const power = Math.min(Math.max(Math.floor(Math.log10(bytes) / 3), leastPower), BYTE_UNITS.length - 1);
  return measured(bytes / 1000 ** power, `${BYTE_UNITS[power]}${suffix}`);
}

export const sizeText = (bytes: number): string => scaled(bytes, 0, '');
export const rateText = (bytesPerSecond: number): string => scaled(bytesPerSecond, 1, '-per-second');

export function spanText(ms: number): string {
  const [unit, length] = TIME_UNITS.find(([, each]) => ms >= each) ?? ['millisecond', 1];
  return measured(Math.max(ms, 0) / length, unit);
}

export function clockText(time: number): string {
  return new Date(time).toLocaleTimeString(locale.value);
}

export function dateText(time: number): string {
  return new Date(time).toLocaleString(locale.value, { dateStyle: 'medium', timeStyle: 'short' });
}

export function agoText(time: number): string {
  const age = Date.now() - time;
  const [unit, length] = TIME_UNITS.find(([, each]) => age >= each) ?? ['second', 1000];
  if (unit === 'second') return words.value.justNow;
  const format = new Intl.RelativeTimeFormat(locale.value, { numeric: 'auto', style: 'short' });
  return format.format(-Math.floor(age / length), unit);
}
