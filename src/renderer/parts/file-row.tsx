import type { JSX } from 'preact';
import type { FileRow, FileState } from '../../contract/views.ts';
import { lastName, plain } from '../../words/names.ts';
import { pathText, sizeText } from '../figures.ts';
import { bridge, call } from '../host.ts';
import { dialog, words } from '../state.ts';
import { Icon, type IconName, Tile, type Tone } from './icon.tsx';

const TONES: Record<FileState, Tone> = {
  received: 'violet',
  'in-flight': 'accent',
  delivered: 'good',
  failed: 'bad',
  overdue: 'warn',
};

export function StateBadge({ state }: { state: FileState }): JSX.Element {
  return <span class={`badge ${TONES[state]}`}>{words.value.fileStates[state]}</span>;
}

export function reachText({ reach, state }: FileRow): string | undefined {
  const say = words.value.journey;
  if (reach?.total) return say.reached(reach.count, reach.total);
  return state === 'delivered' ? say.nobody : undefined;
}

/** A sent file opens its journey, and a received one its folder. */
export function FileLine({ file, when }: { file: FileRow; when: string }): JSX.Element {
  const say = words.value;
  const isSent = file.state !== 'received';
  const name = lastName(file.relPath);
  const notes = [
    file.sender && say.activity.from(file.sender),
    file.size !== undefined && sizeText(file.size),
    reachText(file),
    pathText(file.localPath.slice(0, -lastName(file.localPath).length - 1)),
  ];
  const open = isSent
    ? (): unknown => (dialog.value = { kind: 'journey', number: file.number })
    : bridge && ((): unknown => call('reveal', { path: file.localPath }));
  const content = (
    <>
      <Tile name={isSent ? 'send' : 'receive'} tone={isSent ? 'accent' : 'violet'} size={16} />
      <span class="names">
        <strong>{plain(name)}</strong>
        <span>{plain(notes.filter(Boolean).join(' · '))}</span>
      </span>
      <span class="when">{when}</span>
      <span class="state">
        <StateBadge state={file.state} />
      </span>
      <span class="lead">{open && <Icon name={isSent ? 'onward' : 'folders'} size={16} />}</span>
    </>
  );
  return open ? (
    <button class="row" title={isSent ? say.journey.graph : say.reveal} onClick={open}>
      {content}
    </button>
  ) : (
    <div class="row">{content}</div>
  );
}

export function Empty(props: { icon: IconName; tone?: Tone; title: string; hint?: string }): JSX.Element {
  return (
    <div class="empty">
      <Tile name={props.icon} tone={props.tone ?? 'quiet'} size={26} />
      <strong>{props.title}</strong>
      {props.hint && <p>{props.hint}</p>}
    </div>
  );
}
