import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Direction, Overall, Snapshot, Traffic, Transfer } from '../../contract/views.ts';
import { lastName, plain } from '../../words/names.ts';
import { useAction } from '../asking.ts';
import { agoText, rateText, sizeText, spanText } from '../figures.ts';
import { bridge, call } from '../host.ts';
import { parcelOfPaths, parcelOfUploads } from '../parcel.ts';
import { Empty, FileLine } from '../parts/file-row.tsx';
import { Icon, type IconName, Tile } from '../parts/icon.tsx';
import { OVERALL_TONES } from '../parts/sidebar.tsx';
import { dialog, page, RATE_SAMPLES, rates, words } from '../state.ts';

const ICONS: Record<Overall, IconName> = {
  idle: 'check',
  busy: 'moving',
  paused: 'pause',
  offline: 'offline',
  attention: 'problems',
};
const TONES = { send: 'accent', receive: 'violet' } as const;

function Meter({ direction, traffic }: { direction: Direction; traffic: Traffic }): JSX.Element {
  const say = words.value.activity;
  const samples = rates.value.map((each) => each[direction]);
  const top = Math.max(...samples, 1);
  const padded = [...Array<number>(RATE_SAMPLES - samples.length).fill(0), ...samples];
  const line = padded.map((rate, second) => `${second},${19 - (17 * rate) / top}`).join(' ');
  const notes = [
    traffic.filesPerSecond >= 2 && say.perSecond(Math.round(traffic.filesPerSecond)),
    traffic.waiting > 0 && say.waiting(traffic.waiting),
  ];
  return (
    <div class={`meter ${TONES[direction]}`}>
      <span class="caption">
        <Icon name={direction} size={14} />
        {say[direction]}
      </span>
      <strong>{rateText(traffic.bytesPerSecond)}</strong>
      <span class="hint">{notes.filter(Boolean).join(' · ')}</span>
      <svg class="chart" viewBox={`0 0 ${RATE_SAMPLES - 1} 20`} preserveAspectRatio="none" aria-hidden="true">
        <polygon points={`0,20 ${line} ${RATE_SAMPLES - 1},20`} />
        <polyline points={line} />
      </svg>
    </div>
  );
}

function TransferLine({ direction, relPath, done, size, bytesPerSecond }: Transfer): JSX.Element {
  const say = words.value.activity;
  const name = plain(lastName(relPath));
  const secondsLeft = Math.ceil((size - done) / bytesPerSecond);
  const pace =
    bytesPerSecond > 0 ? [rateText(bytesPerSecond), say.left(spanText(Math.max(secondsLeft, 1) * 1000))] : [];
  return (
    <li class={`row transfer ${TONES[direction]}`}>
      <Tile name={direction} tone={TONES[direction]} size={16} />
      <strong>{name}</strong>
      <span class="when">{[say.of(sizeText(done), sizeText(size)), ...pace].join(' · ')}</span>
      <progress aria-label={`${say[direction]}: ${name}`} value={done} max={size} />
    </li>
  );
}

function Picker({ what, label }: { what: 'files' | 'folder'; label: string }): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const choose = async (): Promise<void> => {
    if (input.current && !bridge)
      return Object.assign(input.current, { webkitdirectory: what === 'folder' }).click();
    const paths = await call('choose', { what, near: '' });
    if (paths.length > 0) dialog.value = { kind: 'send', parcel: parcelOfPaths(paths) };
  };
  return (
    <>
      <button onClick={() => void choose()}>{label}</button>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget: chosen }) => {
          if (chosen.files?.length)
            dialog.value = { kind: 'send', parcel: parcelOfUploads([...chosen.files]) };
          chosen.value = '';
        }}
      />
    </>
  );
}

function DropZone(): JSX.Element {
  const say = words.value.activity;
  return (
    <div class="drop-zone">
      <Icon name="upload" size={20} />
      <span>{say.drop}</span>
      <Picker what="files" label={say.chooseFiles} />
      <Picker what="folder" label={say.chooseFolder} />
    </div>
  );
}

export function ActivityPage({ now }: { now: Snapshot }): JSX.Element {
  const say = words.value;
  const { run } = useAction();
  const { overall, transfers, recent } = now;
  return (
    <>
      <section class="card overview">
        <div class="headline">
          <Tile name={ICONS[overall]} tone={OVERALL_TONES[overall]} size={24} />
          <div>
            <h1>{say.overall[overall]}</h1>
            <p>{say.activity.summary[overall]}</p>
          </div>
          {overall === 'paused' && (
            <button class="primary" onClick={() => run(() => call('pause', { paused: false }))}>
              {say.resume}
            </button>
          )}
          {overall === 'attention' && (
            <button class="primary" onClick={() => (page.value = 'problems')}>
              {say.activity.seeProblems}
            </button>
          )}
        </div>
        <Meter direction="send" traffic={now.traffic.send} />
        <Meter direction="receive" traffic={now.traffic.receive} />
      </section>
      {now.connections.some(({ canSend }) => canSend) && <DropZone />}
      {transfers.length > 0 && (
        <section>
          <h2>{say.activity.now}</h2>
          <ul class="card list">
            {transfers.map((transfer) => (
              <TransferLine key={transfer.direction + transfer.relPath} {...transfer} />
            ))}
          </ul>
        </section>
      )}
      <section>
        <h2>{say.activity.recent}</h2>
        {recent.length === 0 ? (
          <div class="card">
            <Empty icon="file" title={say.activity.nothingYet} hint={say.activity.nothingYetHint} />
          </div>
        ) : (
          <ul class="card list">
            {recent.map((file) => (
              <li key={file.state === 'received' ? -file.number : file.number}>
                <FileLine file={file} when={agoText(file.time)} />
              </li>
            ))}
          </ul>
        )}
      </section>
    </>
  );
}
