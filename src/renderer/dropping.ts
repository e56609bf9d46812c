import { signal } from '@preact/signals';
import { bridge } from './host.ts';
import { type Parcel, parcelOfPaths, parcelOfUploads } from './parcel.ts';
import { dialog, setup } from './state.ts';

export const isDragging = signal(false);

function parcelOf({ files, items }: DataTransfer): Parcel {
  if (bridge) return parcelOfPaths([...files].map(bridge.pathOf).filter(Boolean));
  return parcelOfUploads([...items].flatMap((item) => item.webkitGetAsEntry() ?? item.getAsFile() ?? []));
}

/** The whole window takes files, unless a form is open that they would replace. */
export function acceptDrops(): void {
  const filesIn = (event: DragEvent): DataTransfer | undefined => {
    const { dataTransfer } = event;
    if (!dataTransfer?.types.includes('Files')) return undefined;
    event.preventDefault();
    if (!setup.value && (!dialog.value || dialog.value.kind === 'journey')) return dataTransfer;
    dataTransfer.dropEffect = 'none';
    return undefined;
  };
  for (const name of ['dragenter', 'dragover'] as const)
    addEventListener(name, (event) => (isDragging.value = filesIn(event) !== undefined));
  addEventListener('dragleave', (event) => (isDragging.value &&= event.relatedTarget !== null));
  addEventListener('drop', (event) => {
    isDragging.value = false;
    const dropped = filesIn(event);
    const parcel = dropped && parcelOf(dropped);
    if (parcel?.names.length) dialog.value = { kind: 'send', parcel };
  });
}
