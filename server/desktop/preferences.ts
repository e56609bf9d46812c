import { join } from 'node:path';
import { z } from 'zod';
import { Fault } from '../../src/contract/contract.ts';
import { type Input, type Settings, settings } from '../../src/contract/requests.ts';
import type { Direction } from '../../src/contract/views.ts';
import { Pace } from '../../src/core/async/pace.ts';
import { ConfigText } from '../../src/core/config/config-text.ts';
import { readSettingsFile, replaceFile } from '../../src/core/config/files.ts';
import { size } from '../../src/core/config/value-types.ts';
import { credentialsIn, type KeepLogin } from './logins.ts';

const { shape } = settings;
const PROXY_VARIABLES = ['HTTP_PROXY', 'HTTPS_PROXY', 'http_proxy', 'https_proxy'];
const INHERITED = { ...process.env };
const NEVER = new AbortController().signal;

/** Whatever in the file is missing or wrong takes its default. */
const stored = z.object({
  language: shape.language.catch('system'),
  theme: shape.theme.catch('system'),
  startAtLogin: shape.startAtLogin.catch(false),
  notifyArrivals: shape.notifyArrivals.catch(true),
  notifyProblems: shape.notifyProblems.catch(true),
  proxy: shape.proxy.catch(''),
  paused: z.boolean().catch(false),
});
type Stored = z.infer<typeof stored>;

function proxyUrl(text: string): URL {
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname !== '/')
    throw new Fault('proxy', 'it is not an http:// or https:// address with a host and port');
  return url;
}

/** The window's settings, in desktop.json. The bandwidth limit is an ordinary line of default.conf. */
export class Preferences {
  readonly #configDir: string;
  readonly #paces = { send: new Pace(0, NEVER), receive: new Pace(0, NEVER) };
  #stored: Stored;

  constructor(configDir: string) {
    this.#configDir = configDir;
    try {
      this.#stored = stored.parse(JSON.parse(readSettingsFile(this.#file).trim()));
    } catch {
      this.#stored = stored.parse({});
    }
  }

  get paused(): boolean {
    return this.#stored.paused;
  }

  get settings(): Settings {
    const { paused: _, ...rest } = this.#stored;
    return { ...rest, bytesPerSecond: this.bytesPerSecond };
  }

  get bytesPerSecond(): number {
    try {
      const [, ...words] = this.#defaults().statements('byteRateMax').at(-1) ?? ['', '0'];
      return Math.round(size.parse(words.join(' '), 0));
    } catch {
      // Every config says what is wrong with it.
      return 0;
    }
  }

  /** The limit is read anew, since an edit of default.conf by hand restarts the flows but not the engine. */
  readonly totalPace = (direction: Direction): Pace =>
    Object.assign(this.#paces[direction], { rate: this.bytesPerSecond });

  setPaused(paused: boolean): void {
    this.#store({ paused });
  }

  /** Resolves with whether the flows must start again. */
  async change(
    { bytesPerSecond, proxy, ...rest }: Input<'changeSettings'>,
    keepLogin: KeepLogin,
  ): Promise<boolean> {
    const isNewProxy = proxy !== undefined && proxy !== this.#stored.proxy;
    if (isNewProxy) {
      const url = proxy === '' ? undefined : proxyUrl(proxy);
      if (url?.password) await keepLogin('proxy', url.href);
      this.#store({ proxy: url ? Object.assign(url, { password: '' }).href.slice(0, -1) : '' });
      this.useProxy();
    }
    const isNewLimit = bytesPerSecond !== undefined && bytesPerSecond !== this.bytesPerSecond;
    if (isNewLimit) {
      const text = this.#defaults();
      text.replace(['byteRateMax'], bytesPerSecond > 0 ? [['byteRateMax', String(bytesPerSecond)]] : []);
      replaceFile(join(this.#configDir, 'default.conf'), text.toString());
    }
    this.#store(rest);
    return isNewProxy || isNewLimit;
  }

  get #file(): string {
    return join(this.#configDir, 'desktop.json');
  }

  #defaults(): ConfigText {
    return new ConfigText(readSettingsFile(join(this.#configDir, 'default.conf')));
  }

  #store(part: Partial<Stored>): void {
    const next = { ...this.#stored, ...part };
    replaceFile(this.#file, `${JSON.stringify(next, undefined, 2)}\n`);
    this.#stored = next;
  }

  /** Every transport takes its proxy from the environment. */
  useProxy(): void {
    const url = URL.parse(this.#stored.proxy);
    if (url?.username)
      url.password = encodeURIComponent(credentialsIn(this.#configDir).loginFor(url)?.password ?? '');
    for (const name of PROXY_VARIABLES) {
      const value = url?.href ?? INHERITED[name];
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  }
}
