import { isDeepStrictEqual } from 'node:util';
import type { Audience, FolderForm } from '../../src/contract/requests.ts';
import { ConfigText, type Statement } from '../../src/core/config/config-text.ts';
import { readSettingsFile } from '../../src/core/config/files.ts';
import type { Entry } from './catalogue.ts';
import { regexOf, ruleOf } from './filter-rules.ts';

const RULES = ['accept', 'reject'];
const SCOPE = ['to', 'readers'];
/** A rule takes these from the lines above it. */
const SHAPING = ['directory', 'strip', 'flatten', 'filename', 'include'];
const OPTIONS = {
  send: { broker: 'post_broker', folder: 'path' },
  receive: { broker: 'broker', folder: 'directory' },
} as const;

export function audienceStatements({ to, readers }: Audience): Statement[] {
  return Object.entries({ to, readers }).flatMap(([option, names]) =>
    names.length > 0 ? [[option, names.join(',')] as const] : [],
  );
}

function isBetween(options: readonly string[], inner: readonly string[], outer: readonly string[]): boolean {
  const first = options.findIndex((option) => outer.includes(option));
  return first !== -1 && options.slice(first).some((option) => inner.includes(option));
}

/** Nothing if saving the form could change what the rest of the config means. */
export function formOf({ config, direction, broker }: Entry, source: string): FolderForm | undefined {
  if (!config || !direction || !broker) return undefined;
  const text = new ConfigText(source);
  const options = text.statements().map(([option]) => option);
  const [rules, folders] = [text.statements(...RULES), text.statements(OPTIONS[direction].folder)];
  const { to, readers } = config.options;
  const fits =
    folders.length === 1 &&
    text.statements(OPTIONS[direction].broker).length === 1 &&
    rules.length === config.rules.length &&
    rules.every((rule) => rule.length === 2) &&
    // Restrictions add up, so the form could not lift one that another file sets.
    config.files
      .slice(1)
      .every((file) => new ConfigText(readSettingsFile(file)).statements(...SCOPE).length === 0) &&
    !isBetween(options, [...SHAPING, 'job'], RULES) &&
    !isBetween(options, ['exchange', 'topicPrefix', 'include'], ['subtopic']);
  if (!fits) return undefined;
  return {
    direction,
    connection: broker.label,
    folder: folders[0]?.slice(1).join(' ') ?? '',
    rules: rules.map(([option, regex = '']) => ruleOf(option === 'accept', regex)),
    acceptUnmatched: config.options.acceptUnmatched,
    mirror: config.options.mirror,
    subtopics: text.statements('subtopic').map(([, pattern = '']) => pattern),
    audience: { to: [...to], readers: [...readers] },
  };
}

/** The config's text with those lines changed in which the form differs from `before`. */
export function applyForm(
  source: string,
  before: FolderForm | undefined,
  form: FolderForm,
  address: () => string,
): string {
  const text = new ConfigText(source);
  const { broker, folder } = OPTIONS[form.direction];
  const flag = (on: boolean): string => (on ? 'on' : 'off');
  const usual = before ?? { acceptUnmatched: true, mirror: form.direction === 'send' };
  const edit = (
    member: keyof FolderForm,
    options: string[],
    wanted: () => Statement[],
    ahead = RULES,
  ): void => {
    if (!isDeepStrictEqual(form[member], (usual as Partial<FolderForm>)[member]))
      text.replace(options, wanted(), ahead);
  };
  edit('connection', [broker], () => [[broker, address()]]);
  edit('subtopics', ['subtopic'], () => form.subtopics.map((each) => ['subtopic', each]), []);
  edit('folder', [folder], () => [[folder, form.folder]]);
  if (!before && form.direction === 'send') text.replace(['post_on_start'], [['post_on_start', 'on']]);
  edit('mirror', ['mirror'], () => [['mirror', flag(form.mirror)]]);
  edit('audience', SCOPE, () => audienceStatements(form.audience));
  edit(
    'rules',
    RULES,
    () => form.rules.map((rule) => [rule.accept ? 'accept' : 'reject', regexOf(rule)]),
    [],
  );
  edit('acceptUnmatched', ['acceptUnmatched'], () => [['acceptUnmatched', flag(form.acceptUnmatched)]], []);
  return text.toString();
}
