import { createRequire } from 'node:module';
import type { Logger } from 'winston';
import { waitAtMost } from './async/waiting.ts';
import { hideSecrets } from './config/secrets.ts';
import { printable } from './printable.ts';

export type LogLevel = 'debug' | 'info' | 'warning' | 'error' | 'critical';

export interface LogSettings {
  readonly logLevel: LogLevel;
  readonly logJson: boolean;
  readonly logRotateCount: number;
  readonly permLog?: number;
}

export interface LogTargets {
  readonly stream?: NodeJS.WritableStream | undefined;
  /** Rotated by size. */
  readonly file?: string | undefined;
  /** Outranks every flow's own level. */
  readonly debug?: boolean;
}

const RANK: Readonly<Record<LogLevel, number>> = { critical: 0, error: 1, warning: 2, info: 3, debug: 4 };
const CLOSE_MS = 1000;
const ROTATE_BYTES = 20 * 2 ** 20;

/** Writes under one flow's name, at that flow's level. */
export class Log {
  readonly #sink: (level: LogLevel, line: string) => void;
  readonly #flow: string;
  readonly #rank: number;
  readonly #json: boolean;

  constructor(sink: (level: LogLevel, line: string) => void, flow: string, level: LogLevel, json: boolean) {
    this.#sink = sink;
    this.#flow = flow;
    this.#rank = RANK[level];
    this.#json = json;
  }

  get debugging(): boolean {
    return this.#rank >= RANK.debug;
  }

  write(level: LogLevel, text: string): void {
    if (RANK[level] > this.#rank) return;
    const time = new Date().toISOString();
    const message = hideSecrets(text);
    this.#sink(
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

function openLogger({ logRotateCount, permLog = 0o600 }: LogSettings, { stream, file }: LogTargets): Logger {
  const { createLogger, format, transports } = createRequire(import.meta.url)(
    'winston',
  ) as typeof import('winston');
  const logger = createLogger({
    levels: RANK,
    level: 'debug',
    silent: !stream && !file,
    format: format.printf(({ message }) => String(message)),
  });
  // A log that cannot be written, as on a full disk, must not stop the data.
  logger.on('error', () => {});
  if (stream) logger.add(new transports.Stream({ stream }));
  if (file) {
    const rotation = { maxsize: ROTATE_BYTES, maxFiles: logRotateCount + 1, tailable: true };
    logger.add(new transports.File({ filename: file, options: { flags: 'a', mode: permLog }, ...rotation }));
  }
  return logger;
}

/** The log of one process. */
export class LogBook {
  readonly #settings: LogSettings;
  readonly #targets: LogTargets;
  #logger: Logger | undefined;

  constructor(settings: LogSettings, targets: LogTargets) {
    this.#settings = settings;
    this.#targets = targets;
    // A short command with nothing to say never loads winston, which is a good part of its start-up.
    if (targets.file) this.#logger = openLogger(settings, targets);
  }

  for(flow: string, settings: LogSettings = this.#settings): Log {
    const level = this.#targets.debug ? 'debug' : settings.logLevel;
    return new Log(this.#write, flow, level, settings.logJson || this.#settings.logJson);
  }

  async close(): Promise<void> {
    const logger = this.#logger;
    if (logger) await waitAtMost(CLOSE_MS, new Promise((resolve) => logger.once('finish', resolve).end()));
  }

  readonly #write = (level: LogLevel, line: string): void => {
    this.#logger ??= openLogger(this.#settings, this.#targets);
    if (this.#logger.writable) this.#logger.log(level, line);
  };
}
