import { reloadFlowConfig } from '../../src/core/config/load.ts';
import { describe, refusal } from '../../src/core/errors.ts';
import { recipeNote } from '../../src/core/ledger/flows.ts';
import type { Post } from '../../src/core/ledger/posts.ts';
import { repost as postAgain } from '../../src/core/node/posts.ts';
import { counted, type Invocation, print } from './invocation.ts';
import { withServices } from './running.ts';
import { stopSignal } from './signals.ts';
import { queryOf, type Selection, settled, withReports } from './trace.ts';

const LOG = { logLevel: 'info', logJson: false, logRotateCount: 0 } as const;

/** Posts again what did not arrive everywhere. Places that hold a file already fetch nothing. */
export async function repost(
  call: Invocation,
  subject: string | undefined,
  selection: Selection,
): Promise<void> {
  if (!selection.failed && !selection.overdue)
    throw refusal('say which files to post again: --overdue, --failed or both');
  const query = queryOf(subject, selection);
  let posts: Post[] = [];
  await withReports(call, async (traces) => {
    posts = await traces.find(settled(traces, query));
  });
  const signal = stopSignal();
  let announced = 0;
  await withServices(call, LOG, undefined, async (services) => {
    for (const [flow, own] of Map.groupBy(posts, (post) => post.flow)) {
      try {
        const recipe = recipeNote(services.ledger, flow).read();
        if (!recipe) throw refusal('its config is not known');
        const result = await postAgain(services, reloadFlowConfig(recipe), own, signal);
        announced += result.announced;
        if (result.unsent !== undefined) throw refusal(result.unsent);
        if (result.failed > 0) process.exitCode = 1;
      } catch (error) {
        services.logs.for('repost').error(`cannot post ${own[0]?.relPath} and its like: ${describe(error)}`);
        process.exitCode = 1;
      }
    }
  });
  print(call, { found: posts.length, announced }, [
    `posted ${announced} of ${counted(posts.length, 'file')} again`,
  ]);
}
