import { fileURLToPath } from 'node:url';
import { withoutPassword } from '../config/remote-flows.ts';
import { urlPath } from '../config/url-path.ts';
import { refusal } from '../errors.ts';
import type { Surroundings } from '../placement/place.ts';
import { folderAt } from '../transport/servers.ts';
import type { Transports } from '../transport/transports.ts';
import type { FlowContext } from './context.ts';
import { Originals } from './originals.ts';
import type { ReceiverSettings } from './receiver.ts';
import { Sender } from './sender.ts';

export interface Sending {
  /** Has the placer work out paths on the server. */
  readonly surroundings: Surroundings;
  readonly settings: Pick<ReceiverSettings, 'transportFor' | 'remote'>;
}

/** What makes a flow a sender: where its files come from, and where they go. */
export function sending(context: FlowContext, sendTo: string, transports: Transports): Sending {
  const { input, options } = context.config;
  const originals =
    input && options.baseDir === undefined ? undefined : transports.throttled(new Originals(context));
  const transportFor: ReceiverSettings['transportFor'] = ({ message }) =>
    originals ?? transports.for(message);
  if (/^file:/i.test(sendTo))
    return { surroundings: { cwd: fileURLToPath(sendTo) }, settings: { transportFor } };

  const url = withoutPassword(sendTo);
  const store = transports.for({ baseUrl: url, relPath: '' }).storeAt?.(url);
  if (!store) throw refusal(`${url} cannot take files`);
  // As in sr3, a closing slash alone does not move relative directories out of the login directory.
  const cwd = folderAt(urlPath(url) === '/' ? url.slice(0, -1) : url);
  return {
    surroundings: { platform: 'linux', cwd },
    settings: { transportFor, remote: new Sender(context, store, url) },
  };
}
