import { computed, effect, signal } from '@preact/signals';
import type { Input, Settings } from '../contract/requests.ts';
import type { Direction, Page, Snapshot } from '../contract/views.ts';
import { localeFor, wordsIn } from '../words/language.ts';
import { bridge, call } from './host.ts';
import { type Parcel, parcelOfPaths } from './parcel.ts';

const BUSY_MS = 250;
const CALM_MS = 600;
export const RATE_SAMPLES = 60;

export type Dialog =
  | { readonly kind: 'send'; readonly parcel: Parcel }
  | { readonly kind: 'journey'; readonly number: number }
  | { readonly kind: 'new folder'; readonly direction: Direction }
  | { readonly kind: 'folder'; readonly name: string }
  | { readonly kind: 'login'; readonly connection: string };

export const snapshot = signal<Snapshot>();
export const engineTrouble = signal<unknown>();
export const page = signal<Page>('activity');
export const historyList = signal<Input<'history'>['list']>('sent');
export const dialog = signal<Dialog>();
/** Set while the steps of adding a connection fill the window. */
export const setup = signal<{ readonly link?: string }>();
/** Bytes a second, one sample a second, oldest first. */
export const rates = signal<readonly Record<Direction, number>[]>([]);

export const locale = computed(() =>
  localeFor(snapshot.value?.settings.language ?? 'system', navigator.languages),
);
export const words = computed(() => wordsIn(locale.value));

effect(() => {
  document.documentElement.lang = locale.value;
  document.documentElement.dataset['theme'] = snapshot.value?.settings.theme ?? 'system';
});

let sampledAt = 0;
const changes = { begun: 0, ended: 0 };

/** Shows the change at once. */
export async function changeSettings(part: Partial<Settings>): Promise<void> {
  snapshot.value &&= { ...snapshot.value, settings: { ...snapshot.value.settings, ...part } };
  changes.begun++;
  await call('changeSettings', part).finally(() => changes.ended++);
}

export async function refresh(): Promise<void> {
  try {
    const { ended } = changes;
    const latest = await call('snapshot', {});
    // One that was asked for before a change ended would flick its switch back.
    const { settings } = changes.begun > ended ? (snapshot.value ?? latest) : latest;
    const { traffic, folders } = (snapshot.value = { ...latest, settings });
    engineTrouble.value = undefined;
    if (folders.length === 0) setup.value ??= {};
    if (Date.now() - sampledAt < 1000) return;
    sampledAt = Date.now();
    const sample = { send: traffic.send.bytesPerSecond, receive: traffic.receive.bytesPerSecond };
    rates.value = [...rates.value, sample].slice(-RATE_SAMPLES);
  } catch (error) {
    engineTrouble.value = error;
  }
}

/** Asks at its own pace, so the window does the same work for one file a second as for thousands. */
export async function followEngine(): Promise<never> {
  for (;;) {
    await refresh();
    await new Promise((next) => setTimeout(next, snapshot.value?.overall === 'busy' ? BUSY_MS : CALM_MS));
    // A hidden page gets no frames, and so stops asking.
    await new Promise(requestAnimationFrame);
  }
}

export async function followPrompts(): Promise<void> {
  while (bridge) {
    const prompt = await call('nextPrompt', {});
    if ('page' in prompt) page.value = prompt.page;
    else if ('link' in prompt) [setup.value, dialog.value] = [prompt, undefined];
    else dialog.value = { kind: 'send', parcel: parcelOfPaths(prompt.paths) };
  }
}

export function closeDialog(): void {
  dialog.value = undefined;
}
