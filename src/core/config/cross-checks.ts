import { BadValue } from './config-error.ts';
import type { Draft } from './draft.ts';
import type { Component } from './flow-config.ts';
import { naming } from './option-table.ts';
import type { Options } from './options.ts';
import { checkRemoteFlow, watchesAndSends } from './remote-flows.ts';
import { scopeProblem } from './scope-options.ts';
import { keepsStateByHost } from './statehost.ts';
import { parseTemplate, type Part } from './template.ts';

const MAY_END_A_CHAIN: readonly Component[] = ['subscribe', 'sarra', 'report', 'flow', 'sender', 'poll'];

export function readsQueue(draft: Draft): boolean {
  return !['post', 'watch', 'flow', 'poll'].includes(draft.flow.component) && !watchesAndSends(draft);
}

/** Finds the lines that a component needs and lacks. `where` is the config as a whole. */
export function checkRequirements(draft: Draft, options: Options, where: string): void {
  const { findings, brokers, flow } = draft;
  const need = (what: string): void => findings.problem(where, `a ${flow.component} flow needs ${what}`);
  const lacksUrl =
    options.post_baseUrl === undefined && brokers.post_broker && brokers.post_broker.scheme !== 'pitcher';

  checkRemoteFlow(draft, options, where);
  if (readsQueue(draft) && !brokers.broker && flow.component !== 'sender')
    need('a broker line, naming where to read announcements');
  if (!MAY_END_A_CHAIN.includes(flow.component) && !brokers.post_broker) {
    need('a post_broker line, naming where to announce');
  }
  if (flow.component === 'watch' && options.path.length === 0)
    need('a path line, naming the folder to watch');

  // default.conf may hold these, and they say nothing to a flow that passes nothing on.
  const passesOn = brokers.post_broker ?? options.sendTo;
  const unkept = passesOn && scopeProblem(options, brokers.post_broker?.scheme === 'pitcher');
  if (unkept) findings.problem(draft.places.get('readers') ?? draft.places.get('to') ?? where, unkept);

  if (options.flowMain !== undefined && options.flowMain !== flow.component)
    findings.problem(
      draft.places.get('flowMain') ?? where,
      'flowMain takes a component, and is for the flow folder',
    );
  if (options.statehost && !keepsStateByHost(flow.configDir))
    findings.problem(
      draft.places.get('statehost') ?? where,
      'statehost belongs in default.conf, since all flows share one ledger',
    );

  if (flow.component === 'flow') {
    const { names, files } = draft.callbackLines;
    if (!names.has('scheduled') && files.length === 0 && !flow.literal)
      need('flowMain, or a callback that gathers: gather.message, gather.file, scheduled or a plug-in');
    if (names.has('scheduled') && (options.post_baseUrl === undefined || options.path.length === 0))
      need('post_baseUrl and path lines, naming what scheduled announces');
  } else if (flow.component === 'post' || flow.component === 'watch') {
    if (lacksUrl) need('a post_baseUrl line, naming the URL at which others fetch its files');
    if (options.download)
      findings.problem(draft.places.get('download') ?? where, `a ${flow.component} flow cannot download`);
  } else if (options.download) {
    if (lacksUrl)
      findings.notice(where, 'with no post_baseUrl, downloaded files are announced at their upstream URL');
    const homeless = draft.rules.some(({ rule }) => rule.accept && rule.directory === undefined);
    if (
      options.post_baseDir === '/' &&
      (homeless || (options.acceptUnmatched && options.directory === undefined))
    ) {
      need('a directory line before its accept lines, or it could write anywhere below /');
    }
  }
}

/** Finds variables that could never be filled in. */
export function checkTemplates(draft: Draft, options: Options, where: string): void {
  const hasMessages = draft.flow.component !== 'post' && draft.flow.component !== 'watch';
  const check = (name: string, text: string | undefined, place: string | undefined, groups: number): void => {
    draft.findings.attempt(place ?? where, () =>
      naming(name, () => {
        const parts = parseTemplate(text ?? '', options);
        for (const part of parts)
          checkPart(
            part,
            groups,
            name === 'directory' || (hasMessages && name !== 'path' && name !== 'pollUrl'),
          );
      }),
    );
  };

  for (const { rule, groups, directoryWhere } of draft.rules) {
    if (rule.accept) check('directory', rule.directory, directoryWhere, groups);
  }
  check('directory', options.directory, draft.places.get('directory'), Infinity);
  for (const name of [
    'baseDir',
    'documentRoot',
    'post_documentRoot',
    'post_baseDir',
    'post_baseUrl',
    'pollUrl',
    'rename',
  ] as const) {
    if (draft.places.has(name)) check(name, options[name], draft.places.get(name), -1);
  }
  for (const { text, where: place } of draft.pathLines) check('path', text, place, -1);
}

function checkPart(part: Part, groups: number, hasMessage: boolean): void {
  if (part.kind === 'group' && part.index > groups) {
    const reason =
      groups < 0
        ? 'only directory can use the groups of a regex'
        : 'an accept line after it has no such group';
    throw new BadValue(`uses \${${part.name}}, but ${reason}`);
  }
  if (part.kind === 'message' && part.name !== 'SOURCE' && !hasMessage) {
    throw new BadValue(`uses \${${part.name}}, which only a received announcement has`);
  }
}
