import { openLink } from '../bus/link.ts';
import type { Broker } from '../config/flow-config.ts';
import type { FeedSource } from '../gather/queue.ts';
import { Note } from '../ledger/flows.ts';
import { PumpClient } from '../link/client.ts';
import { PumpTransport } from '../transport/pump.ts';
import type { Transports } from '../transport/transports.ts';
import type { FlowContext } from './context.ts';

/**
 * Reads a pump's bus, and fetches the files that it announces through the same link, whatever address
 * it goes by: only the link has the login and the certificate's fingerprint.
 */
export function linkInput(
  context: FlowContext,
  broker: Broker,
  transports: Transports | undefined,
): FeedSource {
  const client = new PumpClient(broker, context.config.options.timeout);
  const transport = new PumpTransport(client);
  // Retries left from an earlier run start before the pump has said hello.
  const note = new Note<string[]>(context.ledger, context.id, `URLs of the pump of ${broker.user}`);
  for (const url of note.read() ?? []) transports?.route(url, transport);
  return {
    open: async (stop) => {
      const link = await openLink(broker, stop);
      const learn = async (): Promise<void> => {
        const { urls } = await link.hello();
        for (const url of urls) transports?.route(url, transport);
        if (String(urls) !== String(note.read())) await note.save([...urls]);
      };
      // If the link fails, `subscribe` says so.
      learn().catch(() => {});
      return link;
    },
    lost: (cause) => client.reset(new Error(cause.message)),
  };
}
