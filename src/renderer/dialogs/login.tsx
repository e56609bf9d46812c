import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { useAction } from '../asking.ts';
import { call } from '../host.ts';
import { Field, Form } from '../parts/form.tsx';
import { Cancel, Modal } from '../parts/modal.tsx';
import { closeDialog, words } from '../state.ts';

export function LoginDialog({ connection }: { connection: string }): JSX.Element {
  const { problems, welcome } = words.value;
  const [login, setLogin] = useState('');
  const isLink = connection.startsWith('pitcher:');
  return (
    <Modal title={problems.renew[isLink ? 'link' : 'password']}>
      <Form
        action={useAction()}
        submit={welcome.connect}
        onSubmit={() => call('renewLogin', { connection, login }).then(closeDialog)}
        others={<Cancel />}
      >
        <Field
          label={isLink ? welcome.newLink : welcome.password}
          hint={connection}
          isSecret={!isLink}
          value={login}
          onChange={setLogin}
          required
          autofocus
        />
      </Form>
    </Modal>
  );
}
