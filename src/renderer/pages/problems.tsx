import type { JSX } from 'preact';
import type { Input } from '../../contract/requests.ts';
import { needsUser, type Problem, type Snapshot } from '../../contract/views.ts';
import { plain } from '../../words/names.ts';
import { useAction } from '../asking.ts';
import { pathText } from '../figures.ts';
import { call } from '../host.ts';
import { Empty } from '../parts/file-row.tsx';
import { FaultNote } from '../parts/form.tsx';
import { Tile } from '../parts/icon.tsx';
import { type Dialog, dialog, historyList, page, words } from '../state.ts';

type Remedy = readonly [text: string, act: () => unknown];

/** The likeliest first. */
function remediesFor({ id, kind, config = '', connection = '' }: Problem): Remedy[] {
  const say = words.value.problems;
  const mend = (text: string, remedy: Input<'mend'>['remedy']): Remedy => [
    text,
    () => call('mend', { problem: id, remedy }),
  ];
  const open = (text: string, shown: Dialog): Remedy => [text, () => (dialog.value = shown)];
  const [retry, dismiss] = [mend(say.retry, 'retry'), mend(say.dismiss, 'dismiss')];
  const move = open(say.otherFolder, { kind: 'folder', name: config });
  switch (kind) {
    case 'login':
    case 'certificate':
      return [
        open(say.renew[connection.startsWith('pitcher:') ? 'link' : 'password'], {
          kind: 'login',
          connection,
        }),
      ];
    case 'folder-missing':
      return [move, mend(say.create, 'create')];
    case 'disk-full':
      return [retry, move];
    case 'config':
      return [open(say.editConfig, { kind: 'folder', name: config })];
    case 'deserted':
      return [mend(say.takeOver, 'retry')];
    case 'given-up':
    case 'drop':
      return [retry, dismiss];
    case 'undelivered':
      return [
        mend(words.value.journey.sendAgain, 'retry'),
        [say.show, () => ([page.value, historyList.value] = ['history', 'undelivered'])],
        dismiss,
      ];
    case 'offline':
    case 'held':
    case 'pump':
    case 'retrying':
      return [retry];
  }
}

function ProblemCard({ problem }: { problem: Problem }): JSX.Element {
  const say = words.value;
  const { busy, fault, run } = useAction();
  const [title, advice] = say.problems.kinds[problem.kind]({
    ...problem,
    subject: pathText(problem.subject),
  });
  return (
    <li class="card problem">
      <Tile
        name={problem.kind === 'offline' ? 'offline' : 'problems'}
        tone={needsUser(problem) ? 'bad' : 'warn'}
        size={20}
      />
      <div>
        <h2>{title}</h2>
        <p>{advice}</p>
        {problem.details.length > 0 && (
          <details open={problem.kind === 'config' || problem.kind === 'given-up'}>
            <summary>{say.details}</summary>
            <pre lang="en">{problem.details.map(plain).join('\n')}</pre>
          </details>
        )}
        <FaultNote fault={fault} />
        <div class="beside">
          {remediesFor(problem).map(([text, act], index) => (
            <button
              key={text}
              class={index === 0 ? 'primary' : undefined}
              aria-busy={busy}
              onClick={() => run(async () => act())}
            >
              {text}
            </button>
          ))}
        </div>
      </div>
    </li>
  );
}

export function ProblemsPage({ now: { problems } }: { now: Snapshot }): JSX.Element {
  const say = words.value;
  return (
    <>
      <h1>{say.pages.problems}</h1>
      {problems.length === 0 ? (
        <div class="card">
          <Empty icon="check" tone="good" title={say.problems.none} hint={say.problems.noneHint} />
        </div>
      ) : (
        <ul class="stack">
          {problems.map((problem) => (
            <ProblemCard key={problem.id} problem={problem} />
          ))}
        </ul>
      )}
    </>
  );
}
