import { resolve } from 'node:path';
import { isWithin } from '../disk/confinement.ts';
import { parseAddress } from './broker-url.ts';
import type { Draft } from './draft.ts';
import type { Component, FlowConfig, Login } from './flow-config.ts';
import { naming } from './option-table.ts';
import type { Options } from './options.ts';
import { urlPath } from './url-path.ts';

type Given = ReadonlyMap<string, readonly string[]>;

/** As with `pitcher watch`: what is there goes too, and clearing the folder deletes nobody's copy. */
const WATCH_AND_SEND = { fileAgeMin: '2s', fileEvents: 'create,modify', post_on_start: 'on' };

/** Whether this is a sender that watches folders in place of reading a queue. */
export function watchesAndSends({ flow, pathLines }: Draft): boolean {
  return flow.component === 'sender' && pathLines.length > 0;
}

/** The settings' lines, after those that stand for a watching sender's defaults. */
export function withSenderDefaults(draft: Draft, given: Given): Given {
  if (!watchesAndSends(draft)) return given;
  const lines = Object.entries(WATCH_AND_SEND).map(
    ([name, text]) => [name, [text, ...(given.get(name) ?? [])]] as const,
  );
  return new Map([...given, ...lines]);
}

/** A watching sender's `baseDir` is local. So is its `post_baseDir`, as in a watch, unless it also announces. */
export function senderFolders(
  draft: Draft,
  { baseDir, post_baseDir, sendTo = '' }: Options,
): Partial<Options> {
  if (draft.flow.component !== 'sender') return {};
  // A path in `sendTo` outranks sr3's habit of sending to the same folder as `baseDir`.
  if (!watchesAndSends(draft)) return urlPath(withoutPassword(sendTo)).length > 1 ? { post_baseDir } : {};
  return draft.brokers.post_broker
    ? { post_baseDir }
    : { baseDir: baseDir ?? post_baseDir, post_baseDir: undefined };
}

/** The URL with no password. */
export function withoutPassword(url: string): string {
  return url.replace(/^([^:/]+:\/\/[^:/]*):\S*@/, '$1@');
}

/** Adds the server of `sendTo` or `pollUrl`, with any password in that line, to those that have a login. */
export function withOwnServer(
  component: Component,
  { sendTo, pollUrl }: Options,
  loginFor: FlowConfig['loginFor'],
): FlowConfig['loginFor'] {
  const own = component === 'sender' ? sendTo : component === 'poll' ? pollUrl : undefined;
  if (own === undefined || /^file:/i.test(own)) return loginFor;
  const { protocol, host, username } = new URL(withoutPassword(own));
  const { user, secret } = parseAddress(own.replaceAll(' ', '%20'));
  return (url): Login | undefined => {
    const login = loginFor(url);
    if (url.protocol !== protocol || url.host !== host || url.username !== username) return login;
    return secret === undefined ? (login ?? {}) : { ...login, user, password: secret };
  };
}

/** Finds what a sender or poll lacks or cannot do. `where` is the config as a whole. */
export function checkRemoteFlow(draft: Draft, options: Options, where: string): void {
  const { findings, places, brokers, flow } = draft;
  const problem = (option: string, cause: string): void =>
    findings.problem(places.get(option) ?? where, cause);
  if (options.tlsRigour === 'lax')
    findings.notice(
      places.get('tlsRigour') ?? where,
      'with tlsRigour lax, anyone on the way can pose as a data server; ca_file in credentials.conf is safer',
    );
  for (const [option, component] of [
    ['sendTo', 'sender'],
    ['pollUrl', 'poll'],
  ] as const) {
    const url = options[option];
    if (flow.component !== component) {
      if (url !== undefined)
        findings.notice(places.get(option) ?? where, `${option} has no effect outside a ${component}`);
    } else if (url === undefined) {
      problem(option, `a ${component} flow needs a ${option} line, naming the server`);
    } else if (!/^file:/i.test(url)) {
      findings.attempt(places.get(option) ?? where, () =>
        naming(option, () => parseAddress(url.replaceAll(' ', '%20'))),
      );
      if (!URL.canParse(withoutPassword(url))) problem(option, `${option} is not a valid URL`);
      else if (/^https?:.*\?/i.test(withoutPassword(url)))
        problem(option, `${option} names a folder, so it takes no query`);
    }
  }
  if (flow.component === 'poll') {
    if (!brokers.post_broker && !options.download)
      problem(
        'post_broker',
        'a poll flow needs a post_broker line, naming where to announce, or "download on"',
      );
    if (!options.download && options.path.length === 0 && options.directory !== undefined)
      problem('directory', 'a poll names the folders to list with path, not directory');
    if (options.delete && !options.download) problem('delete', 'delete needs "download on"');
  }
  if (flow.component === 'sender') checkSender(draft, options, problem);
}

function checkSender(draft: Draft, options: Options, problem: (option: string, cause: string) => void): void {
  const { brokers, rules, destination } = draft;
  const isWatching = watchesAndSends(draft);
  const destinations = [...rules.map(({ rule }) => rule).filter(({ accept }) => accept), destination];
  if (!isWatching && !brokers.broker)
    problem(
      'broker',
      'a sender flow needs a broker line, naming where to read announcements, or a path line, naming a folder to watch',
    );
  if (!isWatching && options.baseDir === undefined && brokers.broker && brokers.broker.scheme !== 'pitcher')
    draft.findings.notice(
      draft.places.get('sendTo') ?? '',
      'with no baseDir, files are fetched from their announced URL; sr3 would read /relPath on this host',
    );
  if (isWatching && draft.places.has('subtopic'))
    problem('path', 'a sender watches a path or reads a queue, not both');
  if (isWatching && options.sleep < 0)
    problem('sleep', 'a sender that watches a path keeps running, so its sleep cannot be negative');
  if (
    (isWatching ? brokers.post_broker : brokers.post_broker?.scheme === 'pitcher') &&
    options.post_baseUrl === undefined
  )
    problem(
      'post_broker',
      'this sender needs a post_baseUrl line, naming the URL at which others fetch the sent files',
    );
  if (options.delete) problem('delete', 'a sender removes its local files with delete_source, not delete');
  if (destinations.some(({ job }) => job)) problem('job', 'a sender leaves no file on this host for a job');
  for (const { directory = options.post_baseDir ?? '' } of destinations) {
    if (/^(?:\.\/)*\.\.(?:\/|$)/.test(directory))
      problem('directory', `write ${directory} as an absolute path on the server`);
    const local = options.sendTo?.match(/^file:/i) && resolve(urlPath(options.sendTo), directory);
    if (local && options.path.some((path) => isWithin(resolve(path), local)))
      problem('sendTo', `${local} is inside a watched folder, so files would be sent in a loop`);
  }
}
