import { contextBridge, ipcRenderer, webUtils } from 'electron';
import { type Bridge, IPC_CHANNEL } from '../contract/contract.ts';

contextBridge.exposeInMainWorld('pitcher', {
  transport: (method, input) => ipcRenderer.invoke(IPC_CHANNEL, method, input),
  pathOf: (file) => webUtils.getPathForFile(file),
} satisfies Bridge);
