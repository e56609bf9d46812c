import { join } from 'node:path';
import { app, BrowserWindow, Menu, nativeTheme, protocol, session, type WebFrameMain } from 'electron';
import { pageFile } from '../contract/page-files.ts';
import type { Prompt } from '../contract/views.ts';
import { en } from '../words/en.ts';
import { ROOT } from './root.ts';

const SCHEME = 'app';
const ADDRESS = `${SCHEME}://pitcher/`;

/** The one window. It shows our own page and can go nowhere else. Closing it frees its memory. */
export class AppWindow {
  words = en;
  readonly #ready: Promise<void>;
  #window: BrowserWindow | undefined;
  #prompt: Prompt | undefined;
  #asking: ((prompt: Prompt) => void) | undefined;

  /** Must be made before the app is ready. */
  constructor() {
    protocol.registerSchemesAsPrivileged([{ scheme: SCHEME, privileges: { standard: true, secure: true } }]);
    this.#ready = app.whenReady().then(prepareSession);
  }

  get current(): BrowserWindow | undefined {
    return this.#window;
  }

  get isInFront(): boolean {
    return this.#window?.isFocused() ?? false;
  }

  owns(frame: WebFrameMain | null): boolean {
    return frame !== null && frame === this.#window?.webContents.mainFrame && frame.url.startsWith(ADDRESS);
  }

  show(prompt?: Prompt): void {
    this.#prompt = prompt ?? this.#prompt;
    this.#handOver();
    void this.#ready.then(() => {
      const window = (this.#window ??= this.#open());
      if (window.isMinimized()) window.restore();
      window.show();
    });
  }

  /** A prompt waits until the page asks, so none is lost while it loads. */
  nextPrompt(): Promise<Prompt> {
    return new Promise((answer) => {
      this.#asking = answer;
      this.#handOver();
    });
  }

  #handOver(): void {
    if (!this.#prompt || !this.#asking) return;
    this.#asking(this.#prompt);
    [this.#prompt, this.#asking] = [undefined, undefined];
  }

  #open(): BrowserWindow {
    const window = new BrowserWindow({
      width: 1040,
      height: 720,
      minWidth: 780,
      minHeight: 540,
      autoHideMenuBar: true,
      backgroundColor: nativeTheme.shouldUseDarkColors ? '#0f141b' : '#f5f7fa',
      icon: join(ROOT, 'assets', 'icon.png'),
      webPreferences: {
        preload: join(ROOT, 'dist', 'main', 'preload.cjs'),
        contextIsolation: true,
        sandbox: true,
        nodeIntegration: false,
        // It would fetch dictionaries from the web.
        spellcheck: false,
      },
    });
    window.on('closed', () => ([this.#window, this.#asking] = [undefined, undefined]));
    const page = window.webContents;
    page.setWindowOpenHandler(() => ({ action: 'deny' }));
    page.on('will-navigate', (event) => event.preventDefault());
    page.on('render-process-gone', () => window.destroy());
    page.on('context-menu', (_, { isEditable, selectionText }) => {
      const roles = isEditable ? (['cut', 'copy', 'paste'] as const) : (['copy'] as const);
      if (isEditable || selectionText)
        Menu.buildFromTemplate(roles.map((role) => ({ role, label: this.words.tray.editing[role] }))).popup();
    });
    // It fails if the window is closed before it has loaded.
    window.loadURL(ADDRESS).catch(() => {});
    return window;
  }
}

function prepareSession(): void {
  session.defaultSession.setPermissionRequestHandler((_page, _permission, grant) => grant(false));
  session.defaultSession.setPermissionCheckHandler(() => false);
  protocol.handle(SCHEME, async ({ url }) => {
    const file = url.startsWith(ADDRESS) ? await pageFile(ROOT, new URL(url).pathname) : undefined;
    return new Response(file?.body, { status: file ? 200 : 404, headers: file?.headers ?? {} });
  });
  // The menus give the usual shortcuts, without reloading or the developer tools.
  Menu.setApplicationMenu(
    Menu.buildFromTemplate([
      { role: process.platform === 'darwin' ? 'appMenu' : 'fileMenu' },
      { role: 'editMenu' },
      { role: 'viewMenu', submenu: [{ role: 'zoomIn' }, { role: 'zoomOut' }, { role: 'resetZoom' }] },
      { role: 'windowMenu', submenu: [{ role: 'minimize' }, { role: 'close' }] },
    ]),
  );
}
