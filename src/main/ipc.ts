import { dialog, ipcMain, type OpenDialogOptions } from 'electron';
import { answer } from '../contract/answer.ts';
import { type Handlers, IPC_CHANNEL, type Reply } from '../contract/contract.ts';
import { SHELL_REQUESTS, type ShellMethod } from '../contract/requests.ts';
import type { AppWindow } from './window.ts';

const PICKERS: Record<string, OpenDialogOptions['properties']> = {
  folder: ['openDirectory', 'createDirectory'],
  files: ['openFile', 'multiSelections'],
};

/** The only listener to the window. What is not the shell's goes to the engine, which checks it in turn. */
export function serveWindow(
  window: AppWindow,
  askEngine: (method: unknown, input: unknown) => Promise<Reply>,
  reveal: (path: string) => void,
): void {
  const handlers: Handlers<ShellMethod> = {
    choose: async ({ what, near }) => {
      const parent = window.current;
      const options = { properties: PICKERS[what], ...(near && { defaultPath: near }) };
      return parent ? (await dialog.showOpenDialog(parent, options)).filePaths : [];
    },
    reveal: ({ path }) => reveal(path),
    nextPrompt: () => window.nextPrompt(),
  };
  ipcMain.handle(IPC_CHANNEL, ({ senderFrame }, method: unknown, input: unknown): Promise<Reply> => {
    if (!window.owns(senderFrame)) throw new Error('this page may not talk to Pitcher');
    const isOurs = typeof method === 'string' && Object.hasOwn(SHELL_REQUESTS, method);
    return isOurs ? answer(SHELL_REQUESTS, handlers, method, input) : askEngine(method, input);
  });
}
