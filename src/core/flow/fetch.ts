import type { Target } from '../disk/change.ts';
import type { Transport } from '../transport/transport.ts';
import type { Turn } from './lanes.ts';

/** One file to fetch. */
export interface Fetch {
  readonly turn: Turn;
  readonly target: Target;
  readonly transport: () => Transport;
}
