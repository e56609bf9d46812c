import type { JSX } from 'preact';
import type { Folder, Snapshot } from '../../contract/views.ts';
import { lastName } from '../../words/names.ts';
import { pathText } from '../figures.ts';
import { bridge, call } from '../host.ts';
import { FolderSwitch } from '../parts/folder-switch.tsx';
import { Icon, Tile, type Tone } from '../parts/icon.tsx';
import { dialog, setup, words } from '../state.ts';

const TONES: Record<Folder['state'], Tone> = {
  running: 'good',
  offline: 'warn',
  held: 'warn',
  failed: 'bad',
  stopped: 'quiet',
};

function FolderCard({ folder, now }: { folder: Folder; now: Snapshot }): JSX.Element {
  const say = words.value;
  const { name, direction, path, state, filters } = folder;
  const title = path === undefined ? name : lastName(path);
  const place = now.connections.find(({ label }) => label === folder.connection)?.title ?? '';
  const doing = { send: say.folders.sendsTo(place), receive: say.folders.receivesFrom(place) };
  return (
    <li class="card folder">
      <Tile
        name={direction ?? 'file'}
        tone={direction ? ({ send: 'accent', receive: 'violet' } as const)[direction] : 'quiet'}
        size={22}
      />
      <div class="names">
        <h2>
          {title}
          <span class={`badge ${TONES[state]}`}>{say.folders.states[state]}</span>
        </h2>
        <span>{path && pathText(path)}</span>
        <p class="facts">
          <span>
            <Icon name="pump" size={14} />
            {direction && place ? doing[direction] : say.folders.other}
          </span>
          {filters > 0 && (
            <span>
              <Icon name="filter" size={14} />
              {say.folders.filters(filters)}
            </span>
          )}
          {folder.isRestricted && (
            <span>
              <Icon name="lock" size={14} />
              {say.folders.restricted}
            </span>
          )}
        </p>
      </div>
      {bridge && path !== undefined && (
        <button aria-label={`${say.tray.openFolder}: ${title}`} onClick={() => void call('reveal', { path })}>
          {say.tray.openFolder}
        </button>
      )}
      <button aria-label={`${say.edit}: ${title}`} onClick={() => (dialog.value = { kind: 'folder', name })}>
        {say.edit}
      </button>
      <FolderSwitch name={name} title={title} now={now} />
    </li>
  );
}

export function FoldersPage({ now }: { now: Snapshot }): JSX.Element {
  const say = words.value;
  const possible = {
    send: now.connections.some(({ canSend }) => canSend),
    receive: now.connections.length > 0,
  };
  return (
    <>
      <div class="toolbar">
        <h1>{say.pages.folders}</h1>
        {(['send', 'receive'] as const).map(
          (direction) =>
            possible[direction] && (
              <button key={direction} onClick={() => (dialog.value = { kind: 'new folder', direction })}>
                <Icon name={direction} size={15} />
                {say.folders.add[direction]}
              </button>
            ),
        )}
      </div>
      <ul class="stack">
        {now.folders.map((folder) => (
          <FolderCard key={folder.name} folder={folder} now={now} />
        ))}
      </ul>
      <button class="link" onClick={() => (setup.value = {})}>
        <Icon name="plus" size={15} />
        {say.folders.connect}
      </button>
    </>
  );
}
