import winston from 'winston';
import { hideSecrets } from './config/secrets.ts';
import { printable } from './printable.ts';

export type LogLevel = 'debug' | 'info' | 'warning' | 'error' | 'critical';

export interface LogSettings {
  readonly logLevel: LogLevel;
  readonly logJson: boolean;
  readonly logRotateCount: number;
}

export interface LogTargets {
  readonly stream?: NodeJS.WritableStream | undefined;
  /** Rotated by size. */
  readonly file?: string | undefined;
  /** Outranks every flow's own level. */
  readonly debug?: boolean;
}

const RANK: Readonly<Record<LogLevel, number>> = { critical: 0, error: 1, warning: 2, info: 3, debug: 4 };
const ROTATE_BYTES = 20 * 2 ** 20;

/** Writes under one flow's name, at that flow's level. */
export class Log {
  readonly #logger: winston.Logger;
  readonly #flow: string;
  readonly #rank: number;
  readonly #json: boolean;

  constructor(logger: winston.Logger, flow: string, level: LogLevel, json: boolean) {
    this.#logger = logger;
    this.#flow = flow;
    this.#rank = RANK[level];
    this.#json = json;
  }

  get debugging(): boolean {
    return this.#rank >= RANK.debug;
  }

  write(level: LogLevel, text: string): void {
    if (RANK[level] > this.#rank || !this.#logger.writable) return;
    const time = new Date().toISOString();
    const message = hideSecrets(text);
    this.#logger.log(
      level,
      this.#json
        ? JSON.stringify({ time, level, flow: this.#flow, message })
        : printable(`${time} ${level} ${this.#flow}: ${message}`),
    );
  }

  info(text: string): void {
    this.write('info', text);
  }

  warn(text: string): void {
    this.write('warning', text);
  }

  error(text: string): void {
    this.write('error', text);
  }
}

/** The log of one process. */
export class LogBook {
  readonly #logger: winston.Logger;
  readonly #settings: LogSettings;
  readonly #debug: boolean;

  constructor(settings: LogSettings, { stream, file, debug = false }: LogTargets) {
    this.#debug = debug;
    this.#settings = settings;
    this.#logger = winston.createLogger({
      levels: RANK,
      level: 'debug',
      silent: !stream && !file,
      format: winston.format.printf(({ message }) => String(message)),
    });
    // A log that cannot be written, as on a full disk, must not stop the data.
    this.#logger.on('error', () => {});
    if (stream) this.#logger.add(new winston.transports.Stream({ stream }));
    if (file) {
      const maxFiles = settings.logRotateCount + 1;
      const options = { flags: 'a', mode: 0o600 };
      this.#logger.add(
        new winston.transports.File({
          filename: file,
          maxsize: ROTATE_BYTES,
          maxFiles,
          tailable: true,
          options,
        }),
      );
    }
  }

  for(flow: string, settings: LogSettings = this.#settings): Log {
    return new Log(
      this.#logger,
      flow,
      this.#debug ? 'debug' : settings.logLevel,
      settings.logJson || this.#settings.logJson,
    );
  }

  async close(): Promise<void> {
    await new Promise((resolve) => {
      this.#logger.once('finish', resolve).once('error', resolve).end();
    });
  }
}
