import { BadValue } from './config-error.ts';
import { setting } from './option-table.ts';
import { choice, rate, required, size, url, type ValueType } from './value-types.ts';

const server: ValueType<string | undefined> = {
  name: 'URL',
  parse(text) {
    const value = url.parse(text, undefined);
    if (value === undefined || /^(?:sftp|ftps?|s3|https?|file):/i.test(value)) return value;
    throw new BadValue(
      `takes an sftp, ftp, ftps, s3, http, https or file URL, not ${value.split(':', 1)[0]}`,
    );
  },
};

const timeZone: ValueType<string> = {
  name: 'time zone',
  parse(text) {
    const name = required(text);
    try {
      return new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone;
    } catch {
      throw new BadValue(`takes a time zone such as UTC, America/Toronto or -05:00, not "${text}"`);
    }
  },
};

/** Senders, polls, and how servers are spoken to. */
export const remoteOptions = {
  sendTo: setting(server, undefined, 'The server that a sender puts files on.', ['remoteUrl', 'destination']),
  pollUrl: setting(
    server,
    undefined,
    'The server whose folders a poll lists. There, `destination` means this.',
  ),
  timezone: setting(timeZone, 'UTC', 'The time zone of FTP and Apache listings.', ['destination_timezone']),
  ftpFilenameEncoding: setting(
    choice(['utf-8', 'latin1'], {
      utf8: 'utf-8',
      ascii: 'utf-8',
      'latin-1': 'latin1',
      latin_1: 'latin1',
      'iso-8859-1': 'latin1',
      'iso8859-1': 'latin1',
    }),
    'utf-8',
    'The encoding of names on FTP servers.',
  ),
  tlsRigour: setting(
    choice(['lax', 'normal', 'strict']),
    'normal',
    "`lax` accepts any certificate from a data server; a broker's is always checked. The other two need TLS 1.2.",
    ['tls_rigour'],
  ),
  byteRateMax: setting(size, 0, 'The most bytes a second that the flow fetches or sends. 0 is no limit.'),
  kbytes_ps: setting(rate, 0, 'The same, in KiB.'),
};
