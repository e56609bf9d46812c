import { join } from 'node:path';
import { app, Menu, type MenuItemConstructorOptions, Tray } from 'electron';
import type { Overall, Prompt, Snapshot } from '../contract/views.ts';
import type { Words } from '../words/en.ts';
import { lastName, plain } from '../words/names.ts';
import { ROOT } from './root.ts';

const RECENT_FILES = 5;
const LABEL_LENGTH = 60;
// On Linux, a new menu closes the one that is open.
const BUSY_MENU_MS = 5000;
const SEPARATOR = { type: 'separator' } as const;

export interface TrayActions {
  readonly show: (prompt?: Prompt) => void;
  readonly reveal: (path: string) => void;
  readonly setPaused: (paused: boolean) => void;
}

function iconOf(overall: Overall): string {
  // macOS colours an image whose name ends in "Template" to suit its menu bar.
  return join(ROOT, 'assets', 'tray', `${overall}${process.platform === 'darwin' ? 'Template' : ''}.png`);
}

/** In a menu, one `&` marks a shortcut key. */
function labelOf(path: string): string {
  const name = plain(lastName(path));
  const half = LABEL_LENGTH / 2;
  const short = name.length > LABEL_LENGTH ? `${name.slice(0, half)}…${name.slice(-half)}` : name;
  return short.toWellFormed().replaceAll('&', '&&');
}

export class StatusTray {
  readonly #tray = new Tray(iconOf('idle'));
  readonly #actions: TrayActions;
  #shown = { overall: '', menu: '', at: 0 };

  constructor(actions: TrayActions) {
    this.#actions = actions;
    if (process.platform !== 'darwin') this.#tray.on('click', () => actions.show());
    this.#tray.on('drop-files', (_, paths) => actions.show({ paths }));
  }

  /** `now` is absent while the engine is not answering. */
  update(now: Snapshot | undefined, words: Words): void {
    const overall = now?.overall ?? 'offline';
    const template = this.#menu(now, words);
    const [before, menu, at] = [this.#shown, JSON.stringify([template, now?.recent[0]]), performance.now()];
    if (
      menu === before.menu ||
      (overall === 'busy' && before.overall === 'busy' && at - before.at < BUSY_MENU_MS)
    )
      return;
    this.#shown = { overall, menu, at };
    this.#tray.setImage(iconOf(overall));
    this.#tray.setToolTip(`Pitcher: ${words.overall[overall]}`);
    this.#tray.setContextMenu(Menu.buildFromTemplate(template));
  }

  #menu(now: Snapshot | undefined, words: Words): MenuItemConstructorOptions[] {
    const { show, reveal, setPaused } = this.#actions;
    const submenu = (label: string, paths: readonly string[]): MenuItemConstructorOptions => ({
      label,
      enabled: paths.length > 0,
      submenu: paths.map((path) => ({ label: labelOf(path), click: () => reveal(path) })),
    });
    const isPaused = now?.overall === 'paused';
    return [
      {
        label: now ? words.overall[now.overall] : words.starting,
        enabled: now?.overall === 'attention',
        click: () => show({ page: 'problems' }),
      },
      { label: words.tray.open, click: () => show() },
      SEPARATOR,
      submenu(
        words.activity.recent,
        now?.recent.flatMap(({ localPath }) => localPath || []).slice(0, RECENT_FILES) ?? [],
      ),
      submenu(words.tray.openFolder, now?.folders.flatMap(({ path }) => path ?? []) ?? []),
      SEPARATOR,
      {
        label: isPaused ? words.resume : words.pause,
        enabled: now?.isAttached === false,
        click: () => setPaused(!isPaused),
      },
      { label: words.tray.quit, click: () => app.quit() },
    ];
  }
}
