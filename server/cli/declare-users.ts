import { loadSiteUsers } from '../../src/core/config/site-users.ts';
import { refusal } from '../../src/core/errors.ts';
import { RabbitUsers } from '../pump/rabbit-users.ts';
import { eachConfig, type Result } from './results.ts';

/** `xs_bob_x_radar` could be bob's or bob_x's, and goes to the longer name alone. */
function ownerOf(exchange: string, names: readonly string[]): string | undefined {
  const rest = /^x[slr]_(.*)$/s.exec(exchange)?.[1] ?? '';
  return names
    .filter((name) => rest.startsWith(name) && /^(?:_.*|\d*)$/s.test(rest.slice(name.length)))
    .sort((one, other) => other.length - one.length)[0];
}

/** Makes the broker's users of `declare source`, `declare subscriber` and `feeder` lines. */
export async function declareUsers(configDir: string, isAsked: boolean): Promise<Result[]> {
  const site = loadSiteUsers(configDir, isAsked);
  if (!site) return [];
  const rabbit = new RabbitUsers(site.management.url, site.management);
  const names = [...site.roles.keys()];
  const results = await eachConfig(names, async (name) => {
    const role = site.roles.get(name) ?? 'subscriber';
    const tags = (await rabbit.tagsOf(name)) ?? [];
    if (tags.includes('administrator')) return 'is an administrator, and is left as it is';
    if (tags.some((tag) => tag.startsWith('pitcher-')))
      throw refusal('is the user of a pump, which keeps its secret');
    const exchanges = site.exchanges.filter((exchange) => ownerOf(exchange, names) === name);
    await rabbit.put({ name, role, secret: site.secretOf(name), exchanges }, tags);
    return `declared as ${role === 'daemon' ? 'the feeder' : `a ${role}`}`;
  });
  return results.map((result) => ({ ...result, config: `user ${result.config}` }));
}
