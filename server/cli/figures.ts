const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
const TIME_UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

function short(value: number): string {
  return value.toFixed(Math.abs(value) < 10 && !Number.isInteger(value) ? 1 : 0);
}

export function byteSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  return `${short(bytes / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

/** Hosts' clocks differ, so a span can come out below zero; it is shown as none. */
export function timeSpan(ms: number): string {
  const [unit, length] = TIME_UNITS.find(([, each]) => ms >= each) ?? ['ms', 1];
  return `${short(Math.max(0, Math.round(ms)) / length)} ${unit}`;
}
