import { app, nativeTheme, Notification, powerMonitor, shell } from 'electron';
import { callsOver } from '../contract/contract.ts';
import type { Snapshot } from '../contract/views.ts';
import { pause } from '../core/async/waiting.ts';
import { localeFor, wordsIn } from '../words/language.ts';
import { EngineProcess } from './engine-process.ts';
import { serveWindow } from './ipc.ts';
import type { Keychain } from './keychain.ts';
import { HIDDEN, linkIn, presetLink } from './launch.ts';
import { setStartAtLogin } from './login-item.ts';
import { News } from './news.ts';
import { StatusTray } from './tray.ts';
import { AppWindow } from './window.ts';

const FOLLOW_MS = 1000;

/** The tray app. Closing its window leaves it running. */
export async function runDesktop(argv: readonly string[], keychain: Keychain): Promise<void> {
  const window = new AppWindow();
  const engine = new EngineProcess(keychain);
  const call = callsOver(engine.transport);
  const launchedWith = (words: readonly string[]): void => {
    const link = linkIn(words);
    if (link !== undefined) window.show({ link });
    else if (!words.includes(HIDDEN)) window.show();
  };
  app.on('second-instance', (_, words) => launchedWith(words));
  // On macOS, a link that starts the app comes before it is ready.
  app.on('open-url', (event, link) => {
    event.preventDefault();
    window.show({ link });
  });
  app.on('window-all-closed', () => {});
  await app.whenReady();

  let now: Snapshot | undefined;
  const reveal = (path: string): void => {
    // Only the user's own folders are opened: on macOS, opening a received one could start a program.
    if (now?.folders.some((folder) => folder.path === path)) void shell.openPath(path);
    else shell.showItemInFolder(path);
  };
  const tray = new StatusTray({
    show: (prompt) => window.show(prompt),
    reveal,
    setPaused: (paused) => void engine.transport('pause', { paused }),
  });
  serveWindow(window, engine.transport, reveal);
  if (app.isPackaged) app.setAsDefaultProtocolClient('pitcher');
  app.on('activate', () => window.show());
  powerMonitor.on('resume', () => void engine.transport('reconnect', {}));
  const running = engine.keepRunning();
  if (process.platform !== 'darwin' || !app.getLoginItemSettings().wasOpenedAtLogin) launchedWith(argv);

  const news = new News();
  // A notification that is collected as garbage no longer answers clicks.
  const notifications = new Map<string, Notification>();
  for (; !engine.quitting.aborted; await pause(FOLLOW_MS, engine.quitting)) {
    const [before, latest] = [now, await call('snapshot', {}).catch(() => undefined)];
    now = latest ?? now;
    const words = wordsIn(localeFor(now?.settings.language ?? 'system', app.getPreferredSystemLanguages()));
    window.words = words;
    tray.update(latest, words);
    if (!latest) continue;
    const { theme, startAtLogin } = latest.settings;
    if (theme !== before?.settings.theme) nativeTheme.themeSource = theme;
    // Only on a change, so that a choice made in the system's own settings stands.
    if (before && startAtLogin !== before.settings.startAtLogin) setStartAtLogin(startAtLogin);
    const preset = !before && latest.folders.length === 0 && linkIn(argv) === undefined && presetLink();
    if (preset) window.show({ link: preset });
    for (const { page, title, body } of news.since(latest, words, performance.now())) {
      if (window.isInFront || !Notification.isSupported()) continue;
      const notification = new Notification({ title, body, groupId: page, silent: page !== 'problems' });
      notifications.get(page)?.close();
      notifications.set(page, notification);
      notification.on('click', () => window.show({ page })).show();
    }
  }
  await running;
  app.quit();
}
