import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { Fault } from '../../contract/contract.ts';
import type { Connection } from '../../contract/views.ts';
import { type Action, useAnswer } from '../asking.ts';
import { bridge, call } from '../host.ts';
import { words } from '../state.ts';
import { Icon } from './icon.tsx';

interface FieldProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  hint?: string;
  placeholder?: string;
  isSecret?: boolean;
  required?: boolean;
  autofocus?: boolean;
  list?: string;
  /** Beside the input. */
  children?: ComponentChildren;
}

export function Field({
  label,
  hint,
  onChange,
  isSecret,
  autofocus,
  children,
  ...rest
}: FieldProps): JSX.Element {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  // The attribute works only as a page or dialog first appears.
  useLayoutEffect(() => {
    if (autofocus) input.current?.focus();
  }, []);
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <div class="beside">
        <input
          {...rest}
          {...(isSecret && { type: 'password' as 'text' })}
          id={id}
          ref={input}
          autofocus={autofocus}
          autocomplete="off"
          spellcheck={false}
          aria-describedby={hint && `${id}-hint`}
          onInput={(event) => onChange(event.currentTarget.value)}
        />
        {children}
      </div>
      {hint && (
        <p class="hint" id={`${id}-hint`}>
          {hint}
        </p>
      )}
    </div>
  );
}

/** With the system's picker in the app, and completion in a browser. */
export function FolderField(
  props: Pick<FieldProps, 'label' | 'value' | 'onChange' | 'autofocus'>,
): JSX.Element {
  const { value, onChange } = props;
  const list = useId();
  const { value: folders = [] } = useAnswer(
    () => (bridge ? Promise.resolve([]) : call('subfolders', { of: value })),
    [value],
    { afterMs: 150 },
  );
  const choose = async (): Promise<void> => {
    const [chosen] = await call('choose', { what: 'folder', near: value });
    if (chosen !== undefined) onChange(chosen);
  };
  return (
    <Field {...props} list={bridge ? undefined : list} required>
      {bridge && (
        <button type="button" onClick={() => void choose()}>
          {words.value.choose}
        </button>
      )}
      <datalist id={list}>
        {folders.map((folder) => (
          <option key={folder} value={folder} />
        ))}
      </datalist>
    </Field>
  );
}

interface SelectProps<Value> {
  label: string;
  value: Value;
  options: readonly (readonly [value: Value, text: string])[];
  onChange: (value: Value) => void;
}

export function Select<Value extends string>({
  label,
  value,
  options,
  onChange,
}: SelectProps<Value>): JSX.Element {
  return (
    <select
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value as Value)}
    >
      {options.map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function ConnectionField(
  props: Omit<SelectProps<string>, 'options'> & { connections: readonly Connection[] },
): JSX.Element {
  const options = props.connections.map(({ label, title, user }) => [label, `${title} (${user})`] as const);
  return (
    <label class="field">
      <span>{props.label}</span>
      <Select {...props} options={options} />
    </label>
  );
}

export function Segments<Value extends string>({
  label,
  value,
  options,
  onChange,
}: SelectProps<Value>): JSX.Element {
  const name = useId();
  return (
    <div class="segments" role="radiogroup" aria-label={label}>
      {options.map(([each, text]) => (
        <label key={each}>
          <input type="radio" name={name} checked={each === value} onChange={() => onChange(each)} />
          {text}
        </label>
      ))}
    </div>
  );
}

export function Switch(props: {
  label: string;
  isBare?: boolean;
  checked: boolean;
  onChange: (on: boolean) => void;
}): JSX.Element {
  return (
    <label class="switch">
      {!props.isBare && <span>{props.label}</span>}
      <input
        type="checkbox"
        role="switch"
        aria-label={props.label}
        checked={props.checked}
        onChange={(event) => props.onChange(event.currentTarget.checked)}
      />
    </label>
  );
}

export function FaultNote({ fault }: { fault: unknown }): JSX.Element | null {
  if (fault === undefined) return null;
  return (
    <div class="fault" role="alert">
      <Icon name="problems" />
      <div>
        <strong>{words.value.faults[fault instanceof Fault ? fault.kind : 'other']}</strong>
        {fault instanceof Error && <p lang="en">{fault.message}</p>}
      </div>
    </div>
  );
}

interface FormProps {
  action: Action;
  submit: string;
  onSubmit: () => Promise<unknown>;
  /** The buttons before the main one. */
  others?: ComponentChildren;
  children: ComponentChildren;
}

export function Form({ action, submit, onSubmit, others, children }: FormProps): JSX.Element {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (!action.busy) action.run(onSubmit);
      }}
    >
      <div class="fields">{children}</div>
      <FaultNote fault={action.fault} />
      <div class="buttons">
        {others}
        <button class="primary" type="submit" aria-busy={action.busy}>
          {submit}
        </button>
      </div>
    </form>
  );
}

/** The items of a list that was typed with commas, semicolons or spaces between them. */
export function itemsOf(text: string): string[] {
  return text.split(/[\s,;]+/).filter(Boolean);
}
