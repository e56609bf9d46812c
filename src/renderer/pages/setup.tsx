import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Fault } from '../../contract/contract.ts';
import type { Imported, LinkFacts, Snapshot } from '../../contract/views.ts';
import { useAction } from '../asking.ts';
import { bridge, call } from '../host.ts';
import { FolderSwitch } from '../parts/folder-switch.tsx';
import { Field, FaultNote, FolderField, Form, Switch } from '../parts/form.tsx';
import { Icon, Logo, Tile } from '../parts/icon.tsx';
import { page, refresh, setup, words } from '../state.ts';

type Step =
  | { readonly name: 'start' | 'alone' | 'broker' | 'import' }
  | { readonly name: 'confirm'; readonly link: string; readonly facts: LinkFacts }
  | { readonly name: 'folder'; readonly link: string; readonly pump: string; readonly canSend: boolean }
  | { readonly name: 'imported'; readonly configs: readonly Imported[] };

interface StepProps {
  now: Snapshot;
  go: (step: Step) => void;
}

async function finish(): Promise<void> {
  await refresh();
  [setup.value, page.value] = [undefined, 'activity'];
}

/** The heading takes the focus, so that a screen reader says which step this is. */
function Card({
  title,
  lead,
  children,
}: {
  title: string;
  lead?: string;
  children: ComponentChildren;
}): JSX.Element {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    if (document.activeElement === document.body) heading.current?.focus();
  }, []);
  return (
    <div class="setup-card">
      <Logo size={68} />
      <h1 ref={heading} tabIndex={-1}>
        {title}
      </h1>
      {lead && <p class="lead">{lead}</p>}
      {children}
    </div>
  );
}

function Back({ go }: Pick<StepProps, 'go'>): JSX.Element {
  return (
    <button type="button" onClick={() => go({ name: 'start' })}>
      {words.value.back}
    </button>
  );
}

function Start({ now, go, offered }: StepProps & { offered: string | undefined }): JSX.Element {
  const say = words.value.welcome;
  const [link, setLink] = useState(offered ?? '');
  const { fault, run } = useAction();
  const describe = (): void =>
    run(async () => go({ name: 'confirm', link, facts: await call('describeLink', { link }) }));
  useEffect(() => {
    if (offered) describe();
  }, []);
  const ways = [
    ['alone', 'computer', say.alone, say.aloneHint],
    ['broker', 'pump', say.broker, say.brokerHint],
    ['import', 'file', say.importSr3, say.importHint],
  ] as const;
  const isFirst = now.folders.length === 0;
  return (
    <Card title={isFirst ? say.title : words.value.folders.connect} lead={say.lead}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          describe();
        }}
      >
        <Field label={say.link} placeholder="pitcher://…" value={link} onChange={setLink} required autofocus>
          <button class="primary" type="submit">
            {words.value.next}
          </button>
        </Field>
        <FaultNote fault={fault} />
      </form>
      <h2 class="divider">{say.or}</h2>
      <div class="ways">
        {ways.map(([name, icon, title, hint]) => (
          <button key={name} class="row" onClick={() => go({ name })}>
            <Tile name={icon} tone="accent" />
            <span class="names">
              <strong>{title}</strong>
              <span>{hint}</span>
            </span>
            <Icon name="onward" size={16} />
          </button>
        ))}
      </div>
      {!isFirst && <button onClick={() => (setup.value = undefined)}>{words.value.cancel}</button>}
    </Card>
  );
}

/** Nothing has been sent to the pump before this is confirmed. */
function Confirm({ now, go, link, facts }: StepProps & { link: string; facts: LinkFacts }): JSX.Element {
  const say = words.value.welcome;
  const { host, port, user, security, fingerprint, known } = facts;
  const action = useAction();
  // Behind a proxy, a first run could otherwise never reach the settings.
  const [proxy, setProxy] = useState<string>();
  const isUnreachable = action.fault instanceof Fault && action.fault.kind === 'unreachable';
  const connect = async (): Promise<void> => {
    if (proxy !== undefined) await call('changeSettings', { proxy: proxy.trim() });
    if (known === undefined) return go({ name: 'folder', link, ...(await call('greet', { link })) });
    await call('renewLogin', { connection: known, login: link });
    await finish();
  };
  return (
    <Card
      title={say.confirm}
      lead={known === undefined ? say.confirmHint : `${say.confirmHint} ${say.renewHint}`}
    >
      <Form action={action} submit={say.connect} onSubmit={connect} others={<Back go={go} />}>
        <dl class="card">
          <dt>{say.server}</dt>
          <dd>
            <strong>{host}</strong>:{port}
          </dd>
          <dt>{say.user}</dt>
          <dd>{user}</dd>
          <dt>{say.security}</dt>
          <dd>{say.securities[security]}</dd>
          {fingerprint && (
            <>
              <dt>{say.fingerprint}</dt>
              <dd>
                <code>{fingerprint.replaceAll(/.{8}/g, '$& ')}</code>
              </dd>
            </>
          )}
        </dl>
        {(isUnreachable || proxy !== undefined) && security !== 'loopback' && (
          <Field
            label={words.value.settings.proxy}
            hint={words.value.settings.proxyHint}
            value={proxy ?? now.settings.proxy}
            onChange={setProxy}
          />
        )}
      </Form>
    </Card>
  );
}

/** With no `pump`, for trying it on this computer alone. */
function ChooseFolder({ now, go, pump }: StepProps & { pump?: Step & { name: 'folder' } }): JSX.Element {
  const say = words.value.welcome;
  const [folder, setFolder] = useState(now.suggested.folder);
  const [receive, setReceive] = useState(true);
  const [startAtLogin, setStartAtLogin] = useState(true);
  const asksLogin = bridge && pump && !now.settings.startAtLogin;
  const start = async (): Promise<void> => {
    await (pump ? call('join', { link: pump.link, folder, receive }) : call('tryAlone', { folder }));
    if (asksLogin) await call('changeSettings', { startAtLogin });
    await finish();
  };
  const boxes = [
    ...(pump?.canSend === false ? [] : [['send', 'accent', 'Outbox', say.outbox] as const]),
    ...(receive ? [['receive', 'violet', 'Inbox', say.inbox] as const] : []),
  ];
  return (
    <Card title={say.where} lead={pump && say.connected(pump.pump)}>
      <Form action={useAction()} submit={say.finish} onSubmit={start} others={<Back go={go} />}>
        <FolderField label={words.value.folders.folder} value={folder} onChange={setFolder} autofocus />
        <ul class="card list">
          {boxes.map(([icon, tone, name, hint]) => (
            <li class="row" key={name}>
              <Tile name={icon} tone={tone} size={16} />
              <span class="names">
                <strong>{name}</strong>
                <span>{hint}</span>
              </span>
            </li>
          ))}
        </ul>
        {pump?.canSend && <Switch label={say.receive} checked={receive} onChange={setReceive} />}
        {asksLogin && (
          <Switch
            label={words.value.settings.startAtLogin}
            checked={startAtLogin}
            onChange={setStartAtLogin}
          />
        )}
      </Form>
    </Card>
  );
}

function Broker({ now, go }: StepProps): JSX.Element {
  const { welcome: say, folders } = words.value;
  const [typed, setTyped] = useState({ url: '', password: '', subtopic: '', folder: now.suggested.folder });
  const bound = (name: keyof typeof typed): { value: string; onChange: (text: string) => void } => ({
    value: typed[name],
    onChange: (text) => setTyped({ ...typed, [name]: text }),
  });
  return (
    <Card title={say.broker}>
      <Form
        action={useAction()}
        submit={say.connect}
        onSubmit={() => call('joinBroker', typed).then(finish)}
        others={<Back go={go} />}
      >
        <Field
          label={say.brokerUrl}
          placeholder="amqps://user@pump.example.org/"
          {...bound('url')}
          required
          autofocus
        />
        <Field label={say.password} hint={say.passwordHint} {...bound('password')} isSecret />
        <Field label={folders.subtopics} hint={folders.subtopicsHint} {...bound('subtopic')} />
        <FolderField label={folders.folder} {...bound('folder')} />
      </Form>
    </Card>
  );
}

function Import({ now, go }: StepProps): JSX.Element {
  const say = words.value.welcome;
  const [from, setFrom] = useState(now.suggested.sr3);
  return (
    <Card title={say.importSr3}>
      <Form
        action={useAction()}
        submit={say.importGo}
        onSubmit={async () => go({ name: 'imported', configs: await call('importSr3', { from }) })}
        others={<Back go={go} />}
      >
        <FolderField label={say.sr3Folder} value={from} onChange={setFrom} autofocus />
      </Form>
    </Card>
  );
}

function ImportResult({ configs, now }: { now: Snapshot; configs: readonly Imported[] }): JSX.Element {
  const say = words.value.welcome;
  return (
    <Card title={say.imported} lead={say.importedHint}>
      <Form action={useAction()} submit={say.done} onSubmit={finish}>
        <ul class="card options">
          {configs.map(({ name, runs, notes }) => (
            <li key={name}>
              <div>
                {name}
                {notes.map((note) => (
                  <p class="hint" lang="en" key={note}>
                    {note}
                  </p>
                ))}
              </div>
              {runs ? (
                <FolderSwitch name={name} title={name} now={now} />
              ) : (
                <span class="badge warn">{say.needsWork}</span>
              )}
            </li>
          ))}
        </ul>
      </Form>
    </Card>
  );
}

export function Setup({ now, offered }: { now: Snapshot; offered: string | undefined }): JSX.Element {
  const [step, go] = useState<Step>();
  const shown = (): JSX.Element => {
    switch (step?.name) {
      case undefined:
      case 'start':
        return <Start now={now} go={go} offered={step ? undefined : offered} />;
      case 'confirm':
        return <Confirm now={now} go={go} link={step.link} facts={step.facts} />;
      case 'folder':
        return <ChooseFolder now={now} go={go} pump={step} />;
      case 'alone':
        return <ChooseFolder now={now} go={go} />;
      case 'broker':
        return <Broker now={now} go={go} />;
      case 'import':
        return <Import now={now} go={go} />;
      case 'imported':
        return <ImportResult now={now} configs={step.configs} />;
    }
  };
  return <main class="setup">{shown()}</main>;
}
