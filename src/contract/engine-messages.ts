import type { Reply } from './contract.ts';

/** Between Electron's main process and the engine's. The window never sees these. */
export type ToEngine =
  | {
      readonly type: 'start';
      readonly logins: readonly string[];
      readonly executable: string;
      readonly command: readonly string[] | undefined;
    }
  | { readonly type: 'request'; readonly id: number; readonly method: unknown; readonly input: unknown }
  | { readonly type: 'kept'; readonly id: number; readonly failure: string | undefined }
  | { readonly type: 'stop' };

export type FromEngine =
  | { readonly type: 'reply'; readonly id: number; readonly reply: Reply }
  /** `login` is a line as in credentials.conf, and replaces any other under its label. */
  | { readonly type: 'keep'; readonly id: number; readonly label: string; readonly login: string };
