import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { FolderForm, Input } from '../../contract/requests.ts';
import type { Connection, Direction, FolderConfig, Snapshot } from '../../contract/views.ts';
import { useAction, useAnswer } from '../asking.ts';
import { call } from '../host.ts';
import { AudienceFields, EVERYONE } from '../parts/audience.tsx';
import { FilterPreview, Filters } from '../parts/filters.tsx';
import { ConnectionField, FaultNote, Field, FolderField, Form, itemsOf, Switch } from '../parts/form.tsx';
import { Cancel, Modal } from '../parts/modal.tsx';
import { closeDialog, words } from '../state.ts';

type Existing = Input<'saveConfigText'>['existing'];

function usable({ connections }: Snapshot, direction: Direction): readonly Connection[] {
  return connections.filter(({ canSend }) => canSend || direction === 'receive');
}

function FormEditor(props: {
  now: Snapshot;
  initial: FolderForm;
  existing?: Existing;
  others: ComponentChildren;
}): JSX.Element {
  const { now, initial, existing } = props;
  const say = words.value.folders;
  const [form, setForm] = useState(initial);
  const [topics, setTopics] = useState(initial.subtopics.join(', '));
  const change = (part: Partial<FolderForm>): void => setForm({ ...form, ...part });
  const connections = now.connections.filter(
    (each) => each.label === initial.connection || usable(now, form.direction).includes(each),
  );
  const isPump = form.connection.startsWith('pitcher:');
  return (
    <Form
      action={useAction()}
      submit={words.value.save}
      onSubmit={() => call('saveFolder', { existing, form }).then(closeDialog)}
      others={props.others}
    >
      <div class="with-preview">
        <div class="fields">
          <FolderField
            label={say.folder}
            value={form.folder}
            onChange={(folder) => change({ folder })}
            autofocus
          />
          <ConnectionField
            label={say.connection}
            connections={connections}
            value={form.connection}
            onChange={(connection) => change({ connection })}
          />
          {form.direction === 'receive' && (!isPump || initial.subtopics.length > 0) && (
            <Field
              label={say.subtopics}
              hint={say.subtopicsHint}
              value={topics}
              onChange={(text) => {
                setTopics(text);
                change({ subtopics: itemsOf(text) });
              }}
            />
          )}
          <Filters form={form} onChange={change} />
          {form.direction === 'receive' ? (
            <Switch label={say.mirror} checked={form.mirror} onChange={(mirror) => change({ mirror })} />
          ) : (
            isPump && <AudienceFields initial={form.audience} onChange={(audience) => change({ audience })} />
          )}
        </div>
        <FilterPreview name={existing?.name} form={form} />
      </div>
    </Form>
  );
}

function TextEditor({
  config,
  existing,
  others,
}: {
  config: FolderConfig;
  existing: Existing;
  others: ComponentChildren;
}): JSX.Element {
  const [text, setText] = useState(config.text);
  return (
    <Form
      action={useAction()}
      submit={words.value.save}
      onSubmit={() => call('saveConfigText', { existing, text }).then(closeDialog)}
      others={others}
    >
      <label class="field">
        <span>
          {words.value.folders.text} {existing.name}
        </span>
        <textarea
          rows={14}
          spellcheck={false}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      {config.trouble && (
        <pre class="hint" lang="en">
          {config.trouble}
        </pre>
      )}
    </Form>
  );
}

export function NewFolder({ direction, now }: { direction: Direction; now: Snapshot }): JSX.Element {
  const initial: FolderForm = {
    direction,
    connection: usable(now, direction)[0]?.label ?? '',
    folder: '',
    rules: [],
    acceptUnmatched: true,
    mirror: true,
    subtopics: [],
    audience: EVERYONE,
  };
  return (
    <Modal title={words.value.folders.add[direction]} size="wide">
      <FormEditor now={now} initial={initial} others={<Cancel />} />
    </Modal>
  );
}

export function EditFolder({ name, now }: { name: string; now: Snapshot }): JSX.Element {
  const say = words.value;
  const [mode, setMode] = useState<'form' | 'text' | 'remove'>('form');
  const removal = useAction();
  const { value: config, fault } = useAnswer(() => call('readFolder', { name }), []);
  const form = mode === 'form' ? config?.form : undefined;
  const others = (
    <>
      <button type="button" class="link danger" onClick={() => setMode('remove')}>
        {say.remove}
      </button>
      {form && (
        <button type="button" class="link" onClick={() => setMode('text')}>
          {say.folders.asText}
        </button>
      )}
      <span class="spacer" />
      <Cancel />
    </>
  );
  const content = (): JSX.Element => {
    if (!config) return <FaultNote fault={fault} />;
    const existing = { name, stamp: config.stamp };
    if (form) return <FormEditor now={now} initial={form} existing={existing} others={others} />;
    if (mode !== 'remove') return <TextEditor config={config} existing={existing} others={others} />;
    const remove = (): Promise<void> => call('removeFolder', { name }).then(closeDialog);
    return (
      <Form action={removal} submit={say.remove} onSubmit={remove} others={<Cancel />}>
        <p>{say.folders.confirmRemove}</p>
      </Form>
    );
  };
  return (
    <Modal title={say.folders.editTitle} size={mode === 'remove' ? undefined : 'wide'}>
      {content()}
    </Modal>
  );
}
