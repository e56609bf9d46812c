// What src/main uses of Electron, each part checked against Electron's own types. It records what it is
// told, and refuses what Electron's documentation says comes too early or too late.
import { type ChildProcess, fork } from 'node:child_process';
import { EventEmitter } from 'node:events';
import { join } from 'node:path';

type Listener = Parameters<Electron.IpcMain['handle']>[1];

// oxlint-disable-next-line explicit-function-return-type -- the value is its own description
function blank() {
  return {
    ready: Promise.withResolvers<void>(),
    isReady: false,
    exit: Promise.withResolvers<number>(),
    hasLock: true,
    /** Whether the system's key store answers. */
    isUnlocked: true,
    paths: new Map<string, string>(),
    protocols: [] as string[],
    loginItem: undefined as Electron.Settings | undefined,
    schemes: new Map<string, (request: Request) => Response | Promise<Response>>(),
    channels: new Map<string, Listener>(),
    engines: [] as ChildProcess[],
    windows: [] as BrowserWindow[],
    trays: [] as Tray[],
    notifications: [] as Notification[],
    opened: [] as string[],
    revealed: [] as string[],
    picked: [] as string[],
    errors: [] as string[],
    mayHave: undefined as Parameters<Electron.Session['setPermissionRequestHandler']>[0] | undefined,
  };
}

export let system = blank();

/** As if the computer had started again. */
export function reboot(): void {
  system = blank();
  app.removeAllListeners();
  powerMonitor.removeAllListeners();
}

export function becomeReady(): void {
  system.isReady = true;
  system.ready.resolve();
}

function when(isReady: boolean, what: string): void {
  if (system.isReady !== isReady)
    throw new Error(`${what} must come ${isReady ? 'after' : 'before'} the app is ready`);
}

export const app = Object.assign(new EventEmitter(), {
  isPackaged: true,
  dock: undefined,
  whenReady: () => system.ready.promise,
  requestSingleInstanceLock: () => system.hasLock,
  setPath: (name, path) => {
    when(false, 'setPath');
    system.paths.set(name, path);
  },
  getPath: (name) => system.paths.get(name) ?? '',
  getPreferredSystemLanguages: () => ['en-CA'],
  setAppUserModelId: () => {},
  setAsDefaultProtocolClient: (scheme) => system.protocols.push(scheme) > 0,
  setLoginItemSettings: (settings) => void (system.loginItem = settings),
  getLoginItemSettings: () => ({
    openAtLogin: false,
    wasOpenedAtLogin: false,
    status: 'not-registered',
    executableWillLaunchAtLogin: false,
    launchItems: [],
  }),
  exit: (code = 0) => system.exit.resolve(code),
  quit: (): void => {
    let isPrevented = false;
    app.emit('before-quit', { preventDefault: () => (isPrevented = true) });
    if (!isPrevented) system.exit.resolve(0);
  },
} satisfies Partial<Electron.App>);

export const powerMonitor = new EventEmitter();
export const nativeTheme = {
  themeSource: 'system',
  shouldUseDarkColors: false,
} satisfies Partial<Electron.NativeTheme>;

function flipped(bytes: Buffer): Buffer {
  when(true, 'safeStorage');
  if (!system.isUnlocked) throw new Error('the key store is locked');
  return Buffer.from(bytes.map((byte) => ~byte));
}

export const safeStorage = {
  encryptStringAsync: async (text) => flipped(Buffer.from(text)),
  decryptStringAsync: async (bytes) => ({ result: flipped(bytes).toString(), shouldReEncrypt: false }),
} satisfies Partial<Electron.SafeStorage>;

export const shell = {
  openPath: async (path) => (system.opened.push(path), ''),
  showItemInFolder: (path) => void system.revealed.push(path),
} satisfies Partial<Electron.Shell>;

export const dialog = {
  showOpenDialog: async () => ({ canceled: system.picked.length === 0, filePaths: system.picked }),
  showErrorBox: (_, text) => void system.errors.push(text),
} satisfies Partial<Electron.Dialog>;

export const ipcMain = {
  handle: (channel, listener) => void system.channels.set(channel, listener),
} satisfies Partial<Electron.IpcMain>;

export const protocol = {
  registerSchemesAsPrivileged: () => when(false, 'registerSchemesAsPrivileged'),
  handle: (scheme, handler) => {
    when(true, 'protocol.handle');
    system.schemes.set(scheme, handler);
  },
} satisfies Partial<Electron.Protocol>;

export const session = {
  get defaultSession() {
    when(true, 'defaultSession');
    return {
      setPermissionRequestHandler: (handler) => void (system.mayHave = handler),
      setPermissionCheckHandler: () => {},
    } satisfies Partial<Electron.Session>;
  },
};

/** A real process, with a port like a utility process's. */
export const utilityProcess = {
  fork(...[script, args = [], options]: Parameters<typeof Electron.UtilityProcess.fork>) {
    when(true, 'utilityProcess.fork');
    const execArgv = ['--unhandled-rejections=warn', '--import', join(import.meta.dirname, 'parent-port.js')];
    const child = fork(script, args, {
      env: { ...options?.env },
      execArgv,
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    system.engines.push(child);
    const port = {
      postMessage: (message) => void child.send(message, () => {}),
    } satisfies Partial<Electron.UtilityProcess>;
    return Object.assign(child, port);
  },
};

export class Menu implements Pick<Electron.Menu, 'popup'> {
  static setApplicationMenu: typeof Electron.Menu.setApplicationMenu = () => {};
  static buildFromTemplate(template: Electron.MenuItemConstructorOptions[]): Menu {
    return Object.assign(new Menu(), { template });
  }

  popup(): void {}
}

export class Tray
  extends EventEmitter
  implements Pick<Electron.Tray, 'setImage' | 'setToolTip' | 'setContextMenu'>
{
  image: Electron.NativeImage | string;
  toolTip = '';
  menu: Electron.Menu | null = null;

  constructor(...[image]: ConstructorParameters<typeof Electron.Tray>) {
    super();
    when(true, 'a tray');
    this.image = image;
    system.trays.push(this);
  }

  setImage(image: Electron.NativeImage | string): void {
    this.image = image;
  }

  setToolTip(text: string): void {
    this.toolTip = text;
  }

  setContextMenu(menu: Electron.Menu | null): void {
    this.menu = menu;
  }
}

export class Notification extends EventEmitter implements Pick<Electron.Notification, 'show' | 'close'> {
  static isSupported: typeof Electron.Notification.isSupported = () => true;
  readonly options: Electron.NotificationConstructorOptions | undefined;

  constructor(options?: Electron.NotificationConstructorOptions) {
    super();
    this.options = options;
  }

  show(): void {
    system.notifications.push(this);
  }

  close(): void {}
}

class WebContents extends EventEmitter implements Pick<Electron.WebContents, 'setWindowOpenHandler'> {
  readonly mainFrame = { url: '' } satisfies Partial<Electron.WebFrameMain>;
  mayOpen: Parameters<Electron.WebContents['setWindowOpenHandler']>[0] | undefined;

  setWindowOpenHandler(handler: NonNullable<WebContents['mayOpen']>): void {
    this.mayOpen = handler;
  }
}

export class BrowserWindow
  extends EventEmitter
  implements
    Pick<Electron.BrowserWindow, 'loadURL' | 'show' | 'restore' | 'destroy' | 'isFocused' | 'isMinimized'>
{
  readonly options: Electron.BrowserWindowConstructorOptions | undefined;
  readonly webContents = new WebContents();
  hasFocus = false;

  constructor(options?: Electron.BrowserWindowConstructorOptions) {
    super();
    when(true, 'a window');
    this.options = options;
    system.windows.push(this);
  }

  async loadURL(url: string): Promise<void> {
    this.webContents.mainFrame.url = url;
  }

  show(): void {
    this.hasFocus = true;
  }

  restore(): void {}

  isFocused(): boolean {
    return this.hasFocus;
  }

  isMinimized(): boolean {
    return false;
  }

  /** With no listener for the last window's closing, Electron quits. */
  destroy(): void {
    system.windows.splice(system.windows.indexOf(this), 1);
    this.emit('closed');
    if (system.windows.length === 0 && !app.emit('window-all-closed')) app.quit();
  }
}
