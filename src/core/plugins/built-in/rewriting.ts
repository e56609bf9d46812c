import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isWithin } from '../../disk/confinement.ts';
import type { FlowContext } from '../../flow/context.ts';
import type { Announcement } from '../../message/announcement.ts';
import { expandSetting } from '../../placement/place.ts';
import type { BuiltIn } from './built-in.ts';

const LEGACY_MEMBERS = ['filename', 'from_cluster', 'sundew_extension', 'to_clusters'];

function replaceInUrl(pattern: RegExp, replacement: string): BuiltIn {
  return {
    accept: (message) =>
      pattern.test(message.baseUrl)
        ? { ...message, baseUrl: message.baseUrl.replace(pattern, replacement) }
        : undefined,
  };
}

export function httpToHttps(): BuiltIn {
  return replaceInUrl(/^http:/i, 'https:');
}

export function sftpAbsolute(): BuiltIn {
  return replaceInUrl(/^sftp:\/\/[^/]*$/i, '$&/');
}

export function toLocalFile({ config }: FlowContext): BuiltIn {
  const { baseDir = '/', download } = config.options;
  return {
    accept(message) {
      if (message.baseUrl === 'file:') return undefined;
      const base = resolve(expandSetting(config, baseDir));
      const baseUrl = pathToFileURL(isWithin(base, resolve('/', message.relPath)) ? '/' : base).href;
      return { ...message, baseUrl, retrievePath: download ? undefined : message.retrievePath };
    },
  };
}

export function trimLegacyFields(): BuiltIn {
  const trim = (message: Announcement): Announcement => {
    const kept = Object.entries(message.extra ?? {}).filter(([name]) => !LEGACY_MEMBERS.includes(name));
    return {
      ...message,
      atime: undefined,
      mtime: undefined,
      source: undefined,
      extra: Object.fromEntries(kept),
    };
  };
  return { announce: trim };
}
