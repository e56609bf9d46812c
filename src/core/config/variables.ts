import { randomInt } from 'node:crypto';
import { homedir, hostname } from 'node:os';
import { BadValue } from './config-error.ts';

const PROCESS_ID = randomInt(0x1_0000).toString(16).padStart(4, '0');

/** The `${NAME}` variables that are filled in while a config is read. */
export class Variables {
  readonly #declared = new Map<string, string>();
  readonly #fromConfig: (name: string) => string | undefined;

  constructor(fromConfig: (name: string) => string | undefined) {
    this.#fromConfig = fromConfig;
  }

  declare(name: string, value: string): void {
    this.#declared.set(name, value);
  }

  /** Leaves the unknown ones in place. A queue's name keeps its random ones too, to be drawn once and saved. */
  expand(text: string, keepRandom = false): string {
    return text.replace(/\$\{(\w+)\}/g, (whole, name: string) => {
      if (name === 'RAND8') return keepRandom ? whole : String(randomInt(1e8)).padStart(8, '0');
      if (name === 'RANDID') return keepRandom ? whole : PROCESS_ID;
      return this.#fromConfig(name) ?? this.#declared.get(name) ?? fromSystem(name) ?? whole;
    });
  }
}

function fromSystem(name: string): string | undefined {
  if (name === 'HOSTNAME') return hostname();
  if (Object.hasOwn(process.env, name)) return process.env[name];
  // Windows and service managers leave these two out of the environment.
  if (name === 'HOME') return homedir();
  return name === 'USER' ? (process.env['USERNAME'] ?? process.env['LOGNAME'] ?? 'pitcher') : undefined;
}

export function rejectUnexpanded(text: string): string {
  const variable = /\$\{[^}\s]*\}/.exec(text)?.[0];
  if (variable !== undefined) throw new BadValue(`uses ${variable}, which is not set at this point`);
  return text;
}

/** A shell would expand `$NAME`; here it would silently become a folder of that name. */
export function rejectBareVariable(path: string): void {
  const name = /(?:^|[/\\])\$([A-Za-z_]\w*)/.exec(path)?.[1];
  if (name !== undefined) throw new BadValue(`has $${name}; write a variable as \${${name}}`);
}
