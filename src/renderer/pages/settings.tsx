import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Settings } from '../../contract/requests.ts';
import type { Snapshot } from '../../contract/views.ts';
import { useAction } from '../asking.ts';
import { bridge, call } from '../host.ts';
import { FaultNote, Field, Form, Segments, Switch } from '../parts/form.tsx';
import { changeSettings, locale, words } from '../state.ts';

const MEGABYTE = 1e6;
// Three digits after a comma could be thousands or thousandths.
const DECIMAL = /^(\d{0,6}(\.\d+|,\d{1,2})?)$/;

function Network({ settings }: { settings: Settings }): JSX.Element {
  const say = words.value;
  const action = useAction();
  const megabytes = settings.bytesPerSecond / MEGABYTE;
  const [typed, setTyped] = useState({
    limit: megabytes ? megabytes.toLocaleString(locale.value, { useGrouping: false }) : '',
    proxy: settings.proxy,
    isSaved: false,
  });
  const save = async (): Promise<void> => {
    const limit = typed.limit.trim();
    if (!DECIMAL.test(limit)) throw new Error(say.settings.badBandwidth);
    const bytesPerSecond = Math.ceil(Number(limit.replace(',', '.')) * MEGABYTE);
    await call('changeSettings', { bytesPerSecond, proxy: typed.proxy.trim() });
    setTyped({ ...typed, isSaved: true });
  };
  return (
    <div class="card padded">
      <Form
        action={action}
        submit={say.save}
        onSubmit={save}
        others={
          <span class="saved" role="status">
            {typed.isSaved && say.settings.saved}
          </span>
        }
      >
        <div class="columns">
          <Field
            label={say.settings.bandwidth}
            hint={say.settings.bandwidthHint}
            value={typed.limit}
            onChange={(limit) => setTyped({ ...typed, limit, isSaved: false })}
          />
          <Field
            label={say.settings.proxy}
            hint={say.settings.proxyHint}
            value={typed.proxy}
            onChange={(proxy) => setTyped({ ...typed, proxy, isSaved: false })}
          />
        </div>
      </Form>
    </div>
  );
}

async function saveLog(): Promise<void> {
  const href = URL.createObjectURL(new Blob([await call('exportLog', {})], { type: 'text/plain' }));
  const download = `pitcher-log-${new Date().toISOString().slice(0, 10)}.txt`;
  Object.assign(document.createElement('a'), { href, download }).click();
  URL.revokeObjectURL(href);
}

export function SettingsPage({ now }: { now: Snapshot }): JSX.Element {
  const say = words.value.settings;
  const { fault, run } = useAction();
  const { settings } = now;
  const change = (part: Partial<Settings>): void => run(() => changeSettings(part));
  const toggle = (name: 'startAtLogin' | 'notifyArrivals' | 'notifyProblems'): JSX.Element => (
    <Switch label={say[name]} checked={settings[name]} onChange={(on) => change({ [name]: on })} />
  );
  return (
    <>
      <h1>{words.value.pages.settings}</h1>
      <FaultNote fault={fault} />
      <section>
        <h2>{say.general}</h2>
        <div class="card options">
          <div>
            <span>{say.theme}</span>
            <Segments
              label={say.theme}
              value={settings.theme}
              options={(['system', 'light', 'dark'] as const).map((theme) => [theme, say[theme]])}
              onChange={(theme) => change({ theme })}
            />
          </div>
          <div>
            <span>{say.language}</span>
            <Segments
              label={say.language}
              value={settings.language}
              options={[
                ['system', say.system],
                ['en', 'English'],
                ['fr', 'Français'],
              ]}
              onChange={(language) => change({ language })}
            />
          </div>
          {bridge && toggle('startAtLogin')}
        </div>
      </section>
      {bridge && (
        <section>
          <h2>{say.notifications}</h2>
          <div class="card options">
            {toggle('notifyArrivals')}
            {toggle('notifyProblems')}
          </div>
        </section>
      )}
      <section>
        <h2>{say.network}</h2>
        <Network settings={settings} />
      </section>
      <section>
        <h2>{say.help}</h2>
        <div class="card options">
          <div>
            <div>
              {say.log}
              <p class="hint">{say.logHint}</p>
            </div>
            <button onClick={() => run(saveLog)}>{say.exportLog}</button>
          </div>
        </div>
      </section>
      <p class="hint">Pitcher {now.version}</p>
    </>
  );
}
