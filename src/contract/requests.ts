import { z } from 'zod';

const path = z.string().min(1).max(4096);
const line = z.string().max(4096);
const name = z.string().min(1).max(300);
const nothing = z.strictObject({});

/** Empty lists mean everyone. */
const audience = z.strictObject({ to: z.array(name).max(100), readers: z.array(name).max(100) });

/** `name` is a file name with `*` and `?`, `sender` a user, and `regex` what a config would hold. */
const rule = z.strictObject({
  accept: z.boolean(),
  kind: z.enum(['name', 'sender', 'regex']),
  pattern: line,
});

const folderForm = z.strictObject({
  direction: z.enum(['send', 'receive']),
  /** The label of a broker or pump that some config names. */
  connection: line,
  folder: line,
  rules: z.array(rule).max(1000),
  acceptUnmatched: z.boolean(),
  mirror: z.boolean(),
  subtopics: z.array(line).max(100),
  audience,
});

/** `stamp` is the state of the config when it was read, so that an edit made since is not overwritten. */
const existing = z.strictObject({ name, stamp: name });

export const settings = z.strictObject({
  language: z.enum(['system', 'en', 'fr']),
  theme: z.enum(['system', 'light', 'dark']),
  startAtLogin: z.boolean(),
  notifyArrivals: z.boolean(),
  notifyProblems: z.boolean(),
  /** 0 is no limit. */
  bytesPerSecond: z.int().min(0),
  proxy: line,
});

/** All that the window may ask of the engine. */
export const ENGINE_REQUESTS = {
  snapshot: nothing,
  history: z.strictObject({
    list: z.enum(['sent', 'received', 'undelivered']),
    search: z.string().max(200),
    /** Pins the list while files keep coming. */
    upTo: z.int().min(0).optional(),
    offset: z.int().min(0),
    limit: z.int().min(1).max(200),
  }),
  journey: z.strictObject({ number: z.int().min(1) }),
  /** Makes no connection. */
  describeLink: z.strictObject({ link: line }),
  greet: z.strictObject({ link: line }),
  join: z.strictObject({ link: line, folder: line, receive: z.boolean() }),
  joinBroker: z.strictObject({ url: line, password: line, subtopic: line, folder: line }),
  tryAlone: z.strictObject({ folder: line }),
  importSr3: z.strictObject({ from: line }),
  /** `login` is a new link, or a broker's new password. */
  renewLogin: z.strictObject({ connection: line, login: line }),
  send: z.strictObject({ connection: line, paths: z.array(path).min(1).max(100_000), audience }),
  sendAgain: z.strictObject({ number: z.int().min(1) }),
  readFolder: z.strictObject({ name }),
  previewFolder: z.strictObject({ name: name.optional(), form: folderForm, sample: line }),
  saveFolder: z.strictObject({ existing: existing.optional(), form: folderForm }),
  saveConfigText: z.strictObject({ existing, text: z.string().max(2 ** 20) }),
  switchFolder: z.strictObject({ name, on: z.boolean() }),
  removeFolder: z.strictObject({ name }),
  subfolders: z.strictObject({ of: line }),
  mend: z.strictObject({ problem: line, remedy: z.enum(['retry', 'dismiss', 'create']) }),
  pause: z.strictObject({ paused: z.boolean() }),
  reconnect: nothing,
  changeSettings: settings.partial(),
  exportLog: nothing,
};

/** What only the desktop app can do for its window. */
export const SHELL_REQUESTS = {
  choose: z.strictObject({ what: z.enum(['files', 'folder']), near: line }),
  /** Shows a path in the file manager. It never opens a file, which could be a program. */
  reveal: z.strictObject({ path }),
  /** Answers when the user has clicked a link, a notification or the tray's menu. */
  nextPrompt: nothing,
};

type Schemas = typeof ENGINE_REQUESTS & typeof SHELL_REQUESTS;
export type EngineMethod = keyof typeof ENGINE_REQUESTS;
export type ShellMethod = keyof typeof SHELL_REQUESTS;
export type Method = keyof Schemas;
export type Input<Name extends Method> = z.infer<Schemas[Name]>;

export type Audience = z.infer<typeof audience>;
export type FilterRule = z.infer<typeof rule>;
export type FolderForm = z.infer<typeof folderForm>;
export type Settings = z.infer<typeof settings>;
