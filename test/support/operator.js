import { connect } from 'amqplib';

/** Does to a test's broker what its operator, or other software on it, might. */
export function operatorOf(rabbit) {
  async function act(work) {
    const connection = await connect(rabbit.url(), { noDelay: true });
    try {
      const channel = await connection.createConfirmChannel();
      channel.on('error', () => {});
      return await work(channel);
    } finally {
      await connection.close();
    }
  }
  const lookUp = (work) =>
    act(work).catch((error) => {
      if (error.code !== 404) throw error;
    });
  return {
    act,
    /** The queue's `messageCount` and `consumerCount`, or undefined if there is no such queue. */
    queue: (name) => lookUp((channel) => channel.checkQueue(name)),
    hasExchange: async (name) => (await lookUp((channel) => channel.checkExchange(name))) !== undefined,
    /** Publishes texts as they are, and anything else as JSON. */
    publish: (exchange, topic, bodies) =>
      act((channel) => {
        for (const body of bodies) {
          const text = typeof body === 'string' ? body : JSON.stringify(body);
          channel.publish(exchange, topic, Buffer.from(text), {
            contentType: 'application/json',
            persistent: true,
          });
        }
        return channel.waitForConfirms();
      }),
    /** Starts keeping all that is sent to an exchange. Returns the function that gives what has come so far. */
    async tap(exchange) {
      const queue = `tap.${exchange}`;
      const messages = [];
      await act(async (channel) => {
        await channel.assertExchange(exchange, 'topic');
        await channel.assertQueue(queue);
        await channel.bindQueue(queue, exchange, '#');
      });
      return () =>
        act(async (channel) => {
          for (let message; (message = await channel.get(queue, { noAck: true }));) {
            messages.push({
              topic: message.fields.routingKey,
              ...message.properties,
              body: String(message.content),
            });
          }
          return messages;
        });
    },
  };
}
