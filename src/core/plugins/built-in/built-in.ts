import type { Outcome, Task } from '../../flow/task.ts';
import type { Placement } from '../../placement/place.ts';
import type { Plugin } from '../plugin.ts';

/** One of sr3's callbacks. These reach a little further into the pipeline than a user's plug-in. */
export interface BuiltIn extends Plugin {
  place?(placement: Placement): Placement;
  /** The outcome is durable. It must not fail. */
  recorded?(task: Task, placement: Placement, outcome: Outcome): Promise<void>;
}
