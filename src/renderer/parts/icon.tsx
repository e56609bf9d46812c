import type { JSX } from 'preact';
import logo from '../../../assets/icon.svg';

const RING = 'M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18z';

/** Strokes on a grid of 24. */
const STROKES = {
  activity: 'M3 12h4l2.5-7l5 14l2.5-7h4',
  history: `${RING}M12 7.5V12l3 2`,
  folders: 'M3 7a2 2 0 0 1 2-2h4l2 2.5h8a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z',
  problems:
    'M10.3 4.5L2.9 17.5a2 2 0 0 0 1.7 3h14.8a2 2 0 0 0 1.7-3l-7.4-13a2 2 0 0 0-3.4 0zM12 10v3.5M12 17v.01',
  settings:
    'M4 7h9M19 7h1M4 17h1M11 17h9M16 4a3 3 0 1 0 0 6a3 3 0 0 0 0-6zM8 14a3 3 0 1 0 0 6a3 3 0 0 0 0-6z',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  cross: 'M6 6l12 12M18 6L6 18',
  minus: 'M6 12h12',
  plus: 'M12 5v14M5 12h14',
  send: 'M12 19V5M6 11l6-6l6 6',
  receive: 'M12 5v14M6 13l6 6l6-6',
  upload: 'M12 15V4M7.5 8.5L12 4l4.5 4.5M4 14v4a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-4',
  moving: 'M8 19V5M4 9l4-4l4 4M16 5v14M12 15l4 4l4-4',
  pause: 'M9 6v12M15 6v12',
  play: 'M8 5.5v13l10.5-6.5z',
  offline: 'M17 18H7a4.5 4.5 0 0 1-.9-8.9M10 5.3A6 6 0 0 1 17.9 10a4 4 0 0 1 2.8 5.9M4 4l16 16',
  search: 'M11 4a7 7 0 1 0 0 14a7 7 0 0 0 0-14zM16 16l4.5 4.5',
  file: 'M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8zM14 3v5h5',
  computer: 'M5 7a2 2 0 0 1 2-2h10a2 2 0 0 1 2 2v8H5zM2.5 19h19',
  pump: 'M5 4h14a1 1 0 0 1 1 1v5H4V5a1 1 0 0 1 1-1zM4 14h16v5a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1zM8 7v.01M8 17v.01',
  person: 'M12 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8zM5 20.5a7 5.5 0 0 1 14 0',
  lock: 'M6 11h12a1 1 0 0 1 1 1v7a1 1 0 0 1-1 1H6a1 1 0 0 1-1-1v-7a1 1 0 0 1 1-1zM8 11V8a4 4 0 0 1 8 0v3',
  filter: 'M4 6h16M7 12h10M10 18h4',
  onward: 'M9.5 6l6 6l-6 6',
  job: 'M5 7l5 5l-5 5M13 17h6',
} as const;

export type IconName = keyof typeof STROKES;

export function Icon({ name, size = 18 }: { name: IconName; size?: number }): JSX.Element {
  return (
    <svg class="icon" width={size} height={size} viewBox="0 0 24 24" aria-hidden="true">
      <path d={STROKES[name]} />
    </svg>
  );
}

export type Tone = 'good' | 'accent' | 'warn' | 'bad' | 'quiet' | 'violet';

/** An icon on a tinted ground. */
export function Tile({ name, tone, size = 18 }: { name: IconName; tone: Tone; size?: number }): JSX.Element {
  return (
    <span class={`tile ${tone}`} style={{ '--size': `${size}px` }}>
      <Icon name={name} size={size} />
    </span>
  );
}

export function Logo({ size }: { size: number }): JSX.Element {
  return <img class="logo" src={logo} alt="" width={size} height={size} />;
}
