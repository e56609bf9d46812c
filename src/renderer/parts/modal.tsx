import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { closeDialog, words } from '../state.ts';
import { Icon } from './icon.tsx';

export function Modal(props: {
  title: string;
  size?: 'wide' | 'fitted';
  children: ComponentChildren;
}): JSX.Element {
  const id = useId();
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    element.current?.showModal();
    // The browser gives the focus back only to a dialog that is closed, not to one that is removed.
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  return (
    <dialog ref={element} class={props.size} aria-labelledby={id} onClose={closeDialog}>
      <div class="dialog-head">
        <h2 id={id}>{props.title}</h2>
        <button class="bare" aria-label={words.value.close} onClick={closeDialog}>
          <Icon name="cross" />
        </button>
      </div>
      {props.children}
    </dialog>
  );
}

export function Cancel(): JSX.Element {
  return (
    <button type="button" onClick={closeDialog}>
      {words.value.cancel}
    </button>
  );
}
