import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Snapshot } from '../../contract/views.ts';
import { plain } from '../../words/names.ts';
import { useAction } from '../asking.ts';
import { call } from '../host.ts';
import type { Parcel } from '../parcel.ts';
import { AudienceFields, EVERYONE } from '../parts/audience.tsx';
import { ConnectionField, Form } from '../parts/form.tsx';
import { Icon } from '../parts/icon.tsx';
import { Cancel, Modal } from '../parts/modal.tsx';
import { closeDialog, page, words } from '../state.ts';

const NAMES_SHOWN = 4;

export function SendDialog({ parcel, now }: { parcel: Parcel; now: Snapshot }): JSX.Element {
  const say = words.value.send;
  const action = useAction();
  const connections = now.connections.filter(({ canSend }) => canSend);
  const [connection, setConnection] = useState(connections[0]?.label);
  const [audience, setAudience] = useState(EVERYONE);
  if (connection === undefined) {
    return (
      <Modal title={say.title}>
        <p>{say.nowhere}</p>
      </Modal>
    );
  }
  const send = async (): Promise<void> => {
    await call('send', { connection, audience, paths: await parcel.paths() });
    page.value = 'activity';
    closeDialog();
  };
  const { names } = parcel;
  return (
    <Modal title={say.title}>
      <Form action={action} submit={say.go} onSubmit={send} others={<Cancel />}>
        <ul class="parcel" aria-label={words.value.items(names.length)}>
          {names.slice(0, NAMES_SHOWN).map((name, index) => (
            <li key={index}>
              <Icon name="file" size={16} />
              <span>{plain(name)}</span>
            </li>
          ))}
          {names.length > NAMES_SHOWN && <li class="hint">{say.more(names.length - NAMES_SHOWN)}</li>}
        </ul>
        <ConnectionField
          label={say.through}
          connections={connections}
          value={connection}
          onChange={setConnection}
        />
        <AudienceFields initial={audience} onChange={setAudience} autofocus />
      </Form>
    </Modal>
  );
}
