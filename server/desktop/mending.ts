import type { Input } from '../../src/contract/requests.ts';
import type { Problem } from '../../src/contract/views.ts';
import { waitAtMost } from '../../src/core/async/waiting.ts';
import { reloadFlowConfig } from '../../src/core/config/load.ts';
import { describe } from '../../src/core/errors.ts';
import type { Services } from '../../src/core/flow/context.ts';
import { revive } from '../../src/core/ledger/duties.ts';
import { knownFlows, recipeNote } from '../../src/core/ledger/flows.ts';
import type { Post } from '../../src/core/ledger/posts.ts';
import type { Node } from '../../src/core/node/node.ts';
import { repost } from '../../src/core/node/posts.ts';
import type { Drops } from './drops.ts';
import type { History } from './history.ts';
import { prepareFolder } from './places.ts';
import { DUTIES } from './problems.ts';

const WATCHED_MS = 3000;

export interface MendingParts {
  readonly services: Services;
  readonly history: History;
  readonly drops: Drops;
  readonly node: () => Node;
  readonly restart: () => Promise<void>;
}

/** Each file goes again by the flow that sent it, and so to the same audience. */
export async function sendAgain(
  { services, drops, node }: MendingParts,
  posts: readonly Post[],
): Promise<void> {
  const { ledger, logs } = services;
  const { stopping } = node();
  const names = new Map(knownFlows(ledger).map(({ id, name }) => [id, name.replace(/#\w+$/, '')]));
  const passes = [...Map.groupBy(posts, ({ flow }) => flow)].map(async ([flow, own]) => {
    const [lane, recipe] = [
      drops.lanes.find(({ name }) => name === names.get(flow)),
      recipeNote(ledger, flow).read(),
    ];
    const config = lane ? drops.configOf(lane) : recipe && reloadFlowConfig(recipe);
    if (!config) throw new Error(`the config that sent ${own[0]?.relPath} is not known`);
    const { failed } = await repost(services, config, own, stopping);
    if (failed > 0)
      throw new Error(
        `${failed} of ${own.length} could not be sent again; they may have been moved or removed`,
      );
  });
  // A quick failure is shown at once. Large files carry on behind the window.
  const all = Promise.all(passes);
  all.catch((error) => logs.for('repost').error(describe(error)));
  await waitAtMost(WATCHED_MS, all);
}

export async function mend(
  parts: MendingParts,
  { id, kind, subject }: Problem,
  remedy: Input<'mend'>['remedy'],
): Promise<void> {
  const {
    services: { ledger },
    history,
    drops,
  } = parts;
  switch (kind) {
    case 'drop':
      return remedy === 'dismiss' ? drops.dismiss(id) : drops.retry(id);
    case 'undelivered':
      return remedy === 'dismiss' ? history.dismissTroubled() : sendAgain(parts, history.troubled());
    case 'given-up':
      return ledger.commit(() => {
        if (remedy === 'dismiss') ledger.run(`DELETE FROM duties WHERE ${DUTIES[kind]}`);
        else for (const flow of knownFlows(ledger)) revive(ledger, flow.id);
      });
    case 'retrying':
      return ledger.commit(() => ledger.run(`UPDATE duties SET due = ? WHERE ${DUTIES[kind]}`, Date.now()));
    default:
      if (kind === 'folder-missing' && remedy === 'create') prepareFolder(subject, 'receive', true);
      return parts.restart();
  }
}
