import { computed } from '@preact/signals';
import { plain } from '../words/names.ts';
import { locale, snapshot, words } from './state.ts';

const TIME_UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1000],
] as const;

// Making a format costs far more than using it.
const formats = computed(() => ({
  tenths: new Intl.NumberFormat(locale.value, { maximumFractionDigits: 1 }),
  date: new Intl.DateTimeFormat(locale.value, { dateStyle: 'medium', timeStyle: 'short' }),
  ago: new Intl.RelativeTimeFormat(locale.value, { numeric: 'auto', style: 'short' }),
}));

function measured(amount: number, unit: string): string {
  return `${formats.value.tenths.format(amount < 10 ? amount : Math.round(amount))}\u00a0${unit}`;
}

export function sizeText(bytes: number, leastPower = 0): string {
  const units = words.value.byteUnits;
  const power = Math.min(Math.max(Math.floor(Math.log10(bytes) / 3), leastPower), units.length - 1);
  return measured(bytes / 1000 ** power, units[power] ?? '');
}

export function rateText(bytesPerSecond: number): string {
  return `${sizeText(bytesPerSecond, 1)}/s`;
}

export function spanText(ms: number): string {
  const [unit, length] = TIME_UNITS.find(([, each]) => ms >= each) ?? (['millisecond', 1] as const);
  return measured(Math.max(ms, 0) / length, words.value.timeUnits[unit]);
}

/** With the home folder as `~`. */
export function pathText(path: string): string {
  const home = snapshot.value?.suggested.home ?? '';
  return plain(home.length > 1 && path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path);
}

export function clockText(time: number): string {
  return new Date(time).toLocaleTimeString(locale.value);
}

export function dateText(time: number): string {
  return formats.value.date.format(time);
}

export function agoText(time: number): string {
  const age = Date.now() - time;
  const [unit, length] = TIME_UNITS.find(([, each]) => age >= each) ?? ['second', 1000];
  if (unit === 'second') return words.value.justNow;
  return formats.value.ago.format(-Math.floor(age / length), unit);
}
