import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Input } from '../../contract/requests.ts';
import { useAnswer } from '../asking.ts';
import { dateText } from '../figures.ts';
import { call } from '../host.ts';
import { Empty, FileLine } from '../parts/file-row.tsx';
import { FaultNote, Segments } from '../parts/form.tsx';
import { Icon } from '../parts/icon.tsx';
import { historyList, words } from '../state.ts';

const ROW_HEIGHT = 56;
const STEP = 20;
const ROWS_HELD = 4 * STEP;

/** Holds only the rows near those in view. At the top it follows new files; elsewhere it keeps its place. */
function Rows({ list, search }: Pick<Input<'history'>, 'list' | 'search'>): JSX.Element {
  const say = words.value;
  const [offset, setOffset] = useState(0);
  const pinned = useRef<number | undefined>(undefined);
  const { value: shown, fault } = useAnswer(
    async () => ({
      offset,
      ...(await call('history', { list, search, upTo: pinned.current, offset, limit: ROWS_HELD })),
    }),
    [offset],
    { afterMs: search && offset === 0 ? 150 : 0, everyMs: search ? 3000 : 1000 },
  );
  if (fault !== undefined) return <FaultNote fault={fault} />;
  return (
    <>
      <div
        class="card scroller"
        tabIndex={0}
        role="region"
        aria-label={say.history.lists[list]}
        onScroll={({ currentTarget: { scrollTop } }) => {
          pinned.current = scrollTop > 0 ? shown?.upTo : undefined;
          setOffset(Math.max(0, Math.floor(scrollTop / ROW_HEIGHT / STEP) - 1) * STEP);
        }}
      >
        {shown?.total === 0 && (
          <Empty
            icon={search ? 'search' : 'file'}
            title={search ? say.history.nothingFound : say.history.nothing}
          />
        )}
        {shown && (
          <ul
            class="list"
            style={{ height: `${shown.total * ROW_HEIGHT}px`, paddingTop: `${shown.offset * ROW_HEIGHT}px` }}
          >
            {shown.rows.map((file, index) => (
              <li
                key={file.number}
                style={{ height: `${ROW_HEIGHT}px` }}
                aria-setsize={shown.total}
                aria-posinset={shown.offset + index + 1}
              >
                <FileLine file={file} when={dateText(file.time)} />
              </li>
            ))}
          </ul>
        )}
      </div>
      <p class="hint total">{shown && say.files(shown.total)}</p>
    </>
  );
}

export function HistoryPage(): JSX.Element {
  const say = words.value;
  const [search, setSearch] = useState('');
  const list = historyList.value;
  return (
    <>
      <h1>{say.pages.history}</h1>
      <div class="toolbar">
        <Segments
          label={say.pages.history}
          value={list}
          options={(['sent', 'received', 'undelivered'] as const).map((each) => [
            each,
            say.history.lists[each],
          ])}
          onChange={(each) => (historyList.value = each)}
        />
        <div class="search">
          <Icon name="search" size={16} />
          <input
            type="search"
            maxLength={200}
            aria-label={say.history.search}
            placeholder={say.history.search}
            value={search}
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
        </div>
      </div>
      <Rows key={`${list} ${search.trim()}`} list={list} search={search.trim()} />
    </>
  );
}
