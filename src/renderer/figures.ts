import { plain } from '../words/names.ts';
import { locale, snapshot, words } from './state.ts';

const TIME_UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1000],
] as const;

function measured(amount: number, unit: string): string {
  return `${amount.toLocaleString(locale.value, { maximumFractionDigits: amount < 10 ? 1 : 0 })}\u00a0${unit}`;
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
  return new Date(time).toLocaleString(locale.value, { dateStyle: 'medium', timeStyle: 'short' });
}

export function agoText(time: number): string {
  const age = Date.now() - time;
  const [unit, length] = TIME_UNITS.find(([, each]) => age >= each) ?? ['second', 1000];
  if (unit === 'second') return words.value.justNow;
  const format = new Intl.RelativeTimeFormat(locale.value, { numeric: 'auto', style: 'short' });
  return format.format(-Math.floor(age / length), unit);
}
