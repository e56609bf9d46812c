// Sends a file through a pump, and waits until it comes back.
//
//   node round-trip.js LINK FILE INBOX
import { basename } from 'node:path';
import { Pitcher } from 'pitcher-pump';

const [link, file, inbox] = process.argv.slice(2);
await using pitcher = new Pitcher();

const arrival = Promise.withResolvers();
await pitcher.run(
  {
    component: 'subscribe',
    name: 'round-trip',
    settings: [
      ['broker', link],
      ['directory', inbox],
    ],
  },
  () => ({
    received(_, path) {
      if (basename(path) === basename(file)) arrival.resolve(path);
    },
  }),
);

const sender = { component: 'post', name: 'round-trip', settings: [['post_broker', link]] };
const { failed, unsent } = await pitcher.post(sender, [file]);
if (failed > 0 || unsent) throw new Error(unsent ?? `${file} could not be posted`);
console.log(await arrival.promise);
