import type { JSX } from 'preact';
import type { Journey, JourneyStop, StopState } from '../../contract/views.ts';
import { lastName, plain } from '../../words/names.ts';
import { useAction, useAnswer } from '../asking.ts';
import { clockText, dateText, spanText } from '../figures.ts';
import { bridge, call } from '../host.ts';
import { reachText, StateBadge } from '../parts/file-row.tsx';
import { FaultNote } from '../parts/form.tsx';
import { Icon, Tile, type Tone } from '../parts/icon.tsx';
import { Modal } from '../parts/modal.tsx';
import { closeDialog, words } from '../state.ts';

const TONES: Record<StopState, Tone> = {
  passed: 'good',
  delivered: 'good',
  filtered: 'quiet',
  superseded: 'quiet',
  failed: 'bad',
  waiting: 'accent',
  away: 'warn',
};

/** Nested lists, which a screen reader can walk and the style sheet draws as a graph. */
function Branches({ stops, posted }: { stops: readonly JourneyStop[]; posted: number }): JSX.Element {
  const say = words.value.journey;
  return (
    <ul>
      {stops.map(({ role, user, node, state, time, cause, fraction, jobs, next }, index) => (
        <li key={index} class={`${TONES[state]} ${time === undefined ? 'pending' : ''}`}>
          <div class="stop">
            <Tile name={role === 'pump' ? 'pump' : 'person'} tone={TONES[state]} />
            <div class="names">
              <strong>{plain(role === 'pump' ? node || say.pump : user || say.anonymous)}</strong>
              <span>{role === 'pump' ? node && say.pump : plain(node)}</span>
            </div>
            <p class="outcome" title={time === undefined ? undefined : clockText(time)}>
              <b>
                {state === 'waiting' && fraction !== undefined
                  ? words.value.activity.receive
                  : say.states[state]}
              </b>{' '}
              {time !== undefined && say.after(spanText(time - posted))}
            </p>
            {fraction !== undefined && <progress aria-label={plain(user)} value={fraction} />}
            {cause && (
              <p class="hint" lang="en">
                {plain(cause)}
              </p>
            )}
            {jobs.map(({ ok, text }) => (
              <p key={text} class={`job ${ok ? 'violet' : 'bad'}`} title={say.job}>
                <Icon name="job" size={13} />
                <span lang="en">{plain(text)}</span>
              </p>
            ))}
          </div>
          {next.length > 0 && <Branches stops={next} posted={posted} />}
        </li>
      ))}
    </ul>
  );
}

function Graph({ file, first }: Journey): JSX.Element {
  const say = words.value;
  const { busy, fault, run } = useAction();
  return (
    <>
      <p class="journey-facts" role="status">
        <StateBadge state={file.state} />
        {[reachText(file), dateText(file.time)].filter(Boolean).join(' · ')}
      </p>
      <div class="journey" role="group" aria-label={say.journey.graph} tabIndex={0}>
        <div class="stop accent">
          <Tile name="computer" tone="accent" />
          <div class="names">
            <strong>{say.journey.you}</strong>
            <span>{say.thisComputer}</span>
          </div>
          <p class="outcome">{say.journey.sentAt(clockText(file.time))}</p>
        </div>
        <Branches stops={[first]} posted={file.time} />
      </div>
      <FaultNote fault={fault} />
      <div class="buttons">
        <span class="hint spacer">{plain(file.relPath)}</span>
        {bridge && (
          <button onClick={() => void call('reveal', { path: file.localPath })}>{say.reveal}</button>
        )}
        {(file.state === 'failed' || file.state === 'overdue') && (
          <button
            class="primary"
            aria-busy={busy}
            onClick={() => run(() => call('sendAgain', { number: file.number }).then(closeDialog))}
          >
            {say.journey.sendAgain}
          </button>
        )}
      </div>
    </>
  );
}

export function JourneyDialog({ number }: { number: number }): JSX.Element | null {
  const { value: journey, fault } = useAnswer(() => call('journey', { number }), [], { everyMs: 500 });
  if (!journey && fault === undefined) return null;
  return (
    <Modal title={journey ? plain(lastName(journey.file.relPath)) : words.value.journey.graph} size="fitted">
      {journey ? <Graph {...journey} /> : <FaultNote fault={fault} />}
    </Modal>
  );
}
