import { flowConfigFromSettings } from '../../src/core/config/load.ts';
import { Transports } from '../../src/core/transport/transports.ts';
import { write } from './pitcher.js';

/** The transport that a flow would use for a URL, given these lines of credentials.conf. */
export function transportFor(t, site, baseUrl, credentials = [], settings = []) {
  write(site.path('config/credentials.conf'), credentials.join('\n'));
  const lines = [['broker', 'amqp://unused:unused@127.0.0.1:1/'], ...settings];
  const config = flowConfigFromSettings('subscribe', 'test', lines, { configDir: site.path('config') });
  const transports = new Transports({ config });
  t.after(() => transports.close());
  return transports.for({ baseUrl, relPath: '' });
}

const usual = { ...process.env };

/** Sets variables until the test ends. */
export function withEnvironment(t, variables) {
  Object.assign(process.env, variables);
  t.after(() => {
    for (const name of Object.keys(variables)) {
      if (name in usual) process.env[name] = usual[name];
      else delete process.env[name];
    }
  });
}
