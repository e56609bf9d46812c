import type { JSX } from 'preact';
import { useId, useState } from 'preact/hooks';
import type { Audience } from '../../contract/requests.ts';
import { words } from '../state.ts';
import { Field, itemsOf } from './form.tsx';

export const EVERYONE: Audience = { to: [], readers: [] };

/** A restriction that names nobody would mean everyone, so it cannot be submitted. */
export function AudienceFields(props: {
  initial: Audience;
  autofocus?: boolean;
  onChange: (audience: Audience) => void;
}): JSX.Element {
  const say = words.value.send;
  const name = useId();
  const { to, readers } = props.initial;
  const [typed, setTyped] = useState({
    isLimited: to.length + readers.length > 0,
    to: to.join(', '),
    readers: readers.join(', '),
  });
  const change = (part: Partial<typeof typed>): void => {
    const next = { ...typed, ...part };
    setTyped(next);
    props.onChange(next.isLimited ? { to: itemsOf(next.to), readers: itemsOf(next.readers) } : EVERYONE);
  };
  const namesNobody = typed.isLimited && itemsOf(typed.to + typed.readers).length === 0;
  return (
    <fieldset>
      <legend>{say.who}</legend>
      <label class="choice">
        <input
          type="radio"
          name={name}
          checked={!typed.isLimited}
          autofocus={props.autofocus}
          onChange={() => change({ isLimited: false })}
        />
        {say.everyone}
      </label>
      <label class="choice">
        <input
          type="radio"
          name={name}
          checked={typed.isLimited}
          ref={(input) => input?.setCustomValidity(namesNobody ? say.nameSomeone : '')}
          onChange={() => change({ isLimited: true })}
        />
        {say.some}
      </label>
      {typed.isLimited && (
        <div class="fields indented">
          <Field
            label={say.readers}
            hint={say.readersHint}
            value={typed.readers}
            onChange={(text) => change({ readers: text })}
          />
          <Field
            label={say.to}
            hint={say.toHint}
            value={typed.to}
            onChange={(text) => change({ to: text })}
          />
        </div>
      )}
    </fieldset>
  );
}
