import type { JSX } from 'preact';
import type { Overall, Page, Snapshot } from '../../contract/views.ts';
import { useAction } from '../asking.ts';
import { call } from '../host.ts';
import { page, words } from '../state.ts';
import { Icon, Logo, type Tone } from './icon.tsx';

const ORDER: readonly Page[] = ['activity', 'history', 'folders', 'problems', 'settings'];

export const OVERALL_TONES: Record<Overall, Tone> = {
  idle: 'good',
  busy: 'accent',
  paused: 'quiet',
  offline: 'warn',
  attention: 'bad',
};

export function Sidebar({ now }: { now: Snapshot }): JSX.Element {
  const say = words.value;
  const { run } = useAction();
  const isPaused = now.overall === 'paused';
  const toggle = isPaused ? say.resume : say.pause;
  return (
    <header class="sidebar">
      <div class="brand">
        <Logo size={34} />
        <span>Pitcher</span>
      </div>
      <nav>
        {ORDER.map((each) => (
          <button
            key={each}
            aria-current={page.value === each ? 'page' : undefined}
            onClick={() => (page.value = each)}
          >
            <Icon name={each} />
            <span class="label">{say.pages[each]}</span>
            {each === 'problems' && now.problems.length > 0 && (
              <span class="count">{now.problems.length}</span>
            )}
          </button>
        ))}
      </nav>
      <div class="standing">
        <span class={`dot ${OVERALL_TONES[now.overall]}`} />
        <span class="label" role="status">
          {say.overall[now.overall]}
        </span>
        {!now.isAttached && (
          <button
            class="bare"
            aria-label={toggle}
            title={toggle}
            onClick={() => run(() => call('pause', { paused: !isPaused }))}
          >
            <Icon name={isPaused ? 'play' : 'pause'} />
          </button>
        )}
      </div>
    </header>
  );
}
