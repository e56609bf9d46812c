import type { Draft } from './draft.ts';
import type { Options } from './options.ts';

/** Finds callbacks that lack an option, or that would lose files in this flow. `where` is the whole config. */
export function checkCallbacks(draft: Draft, options: Options, where: string): void {
  const { findings, places, brokers, flow } = draft;
  const { names } = draft.callbackLines;
  const problem = (option: string, cause: string): void =>
    findings.problem(places.get(option) ?? where, cause);

  if (names.has('work.rxpipe') && options.rxpipe_name === undefined)
    problem('callback', 'work.rxpipe needs an rxpipe_name line');
  if (names.has('accept.tolocalfile') && options.baseDir === undefined)
    problem(
      'callback',
      'accept.tolocalfile needs a baseDir line, naming the folder that files may be read from',
    );
  if (names.has('scheduled') && flow.component !== 'flow')
    problem('callback', 'scheduled is for configs in the flow folder that gather in no other way');

  const isWatching = options.path.length > 0 || flow.component === 'post';
  const hasOwnFiles = flow.component === 'watch' || flow.component === 'post';
  for (const option of hasOwnFiles ? ['rxpipe_name'] : ['run_work_item', 'rxpipe_name']) {
    const place = places.get(option);
    if (place !== undefined && !options.download)
      findings.notice(place, `${option} has no effect in a flow that delivers no files`);
  }
  if (options.delete_source) {
    if (flow.component === 'poll') problem('delete_source', 'a poll removes what it has fetched with delete');
    else if (isWatching && !(flow.component === 'sender' && options.download))
      problem('delete_source', 'delete_source would remove files before anyone has fetched them');
    else if (isWatching && options.fileEvents.has('delete'))
      problem(
        'delete_source',
        'delete_source would remove the sent copies too; add "fileEvents create,modify"',
      );
    else if (!isWatching && options.baseDir === undefined)
      problem(
        'delete_source',
        'delete_source needs a baseDir line, naming the folder that files may be removed from',
      );
  }
  if (options.delete_destination) {
    if (!options.download || flow.component === 'sender')
      problem('delete_destination', 'delete_destination is for flows that download');
    else if (brokers.post_broker?.scheme === 'pitcher' && options.post_baseUrl === undefined)
      problem('delete_destination', 'delete_destination would remove files before anyone has fetched them');
    else if (draft.rules.some(({ rule }) => rule.job) || draft.destination.job)
      problem('delete_destination', 'delete_destination would remove files before their jobs have run');
    else if (brokers.post_broker && options.post_baseUrl !== undefined)
      findings.notice(
        places.get('delete_destination') ?? where,
        'delete_destination removes each file, so post_baseUrl must serve another copy',
      );
  }
  if (options.dry_run && !options.queueDeclare)
    problem('dry_run', 'dry_run reads a queue of its own, so it needs queueDeclare');
}
