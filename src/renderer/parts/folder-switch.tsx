import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Snapshot } from '../../contract/views.ts';
import { useAction } from '../asking.ts';
import { call } from '../host.ts';
import { words } from '../state.ts';
import { Switch } from './form.tsx';

/** Turns one config on or off, as `pitcher enable` and `disable` do. */
export function FolderSwitch({
  name,
  title,
  now,
}: {
  name: string;
  title: string;
  now: Snapshot;
}): JSX.Element {
  const { busy, run } = useAction();
  const [wanted, setWanted] = useState(false);
  const isOn = now.folders.some((folder) => folder.name === name && folder.isOn);
  const change = (on: boolean): void => {
    setWanted(on);
    run(() => call('switchFolder', { name, on }));
  };
  return (
    <Switch isBare label={words.value.folders.use(title)} checked={busy ? wanted : isOn} onChange={change} />
  );
}
