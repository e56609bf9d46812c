import { type Bridge, callsOver, Fault, type Reply } from '../contract/contract.ts';

/** Absent in a browser. */
export const bridge = (globalThis as { pitcher?: Bridge }).pitcher;

/** For `pitcher ui`. The page's own address holds the token, so a relative one does too. */
export async function post(path: string, body: BodyInit): Promise<Reply> {
  try {
    return (await (await fetch(path, { method: 'POST', body })).json()) as Reply;
  } catch (error) {
    throw new Fault('engine', String(error));
  }
}

export const call = callsOver(
  bridge?.transport ?? ((method, input) => post(`call/${method}`, JSON.stringify(input))),
);
