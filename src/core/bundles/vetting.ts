import { isAbsolute, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { command } from '../config/callback-options.ts';
import type { FlowConfig } from '../config/flow-config.ts';
import { type Line, linesOf, splitOption, splitWords } from '../config/lines.ts';
import { CONFIG_FOLDERS } from '../config/locate.ts';
import { optionFinder } from '../config/option-table.ts';
import { flowOptions } from '../config/options.ts';
import { hideSecrets } from '../config/secrets.ts';
import { octal, parseFlag, path, paths } from '../config/value-types.ts';
import { isWithin, realLocation } from '../disk/confinement.ts';
import { describe, refusal } from '../errors.ts';
import type { Home } from '../home.ts';
import { writtenRoots } from '../placement/directory.ts';
import { expandSetting } from '../placement/place.ts';
import type { Bundle } from './bundle.ts';

/** What a host lets bundles do, from its own configs. */
export interface Trust {
  readonly keys: readonly string[];
  readonly folders: readonly string[];
  readonly lines: readonly string[];
}

const findOption = optionFinder(flowOptions);
const NAME = String.raw`\w[\w.-]*`;
const FILE_NAME = new RegExp(`^(?:(?:${CONFIG_FOLDERS.join('|')})/${NAME}\\.(?:conf|inc)|${NAME}\\.inc)$`);
const INCLUDE_NAME = new RegExp(`^(?:${NAME}/)?${NAME}\\.inc$`);
/** These run code, act on other hosts with this one's logins, or lead out of a folder. */
const POWERFUL = [
  'job',
  'jobOptions',
  'sendTo',
  'pollUrl',
  'follow_symlinks',
  'realpathPost',
  'pathReplace',
  'admin',
  'feeder',
  'management',
  'users',
];
const CALLBACKS = ['callback', 'callback_prepend', 'plugin'];
const HARMLESS_VARIABLES = ['HOME', 'USER', 'HOSTNAME'];

export function isBundleFileName(name: string): boolean {
  return FILE_NAME.test(name);
}

export function isTrustLine(text: string): boolean {
  return /^trustConfig/i.test(text);
}

/** A value with no comment, quotes or extra spaces. */
function plain(text: string): string {
  return splitWords(text).join(' ');
}

function needsLeave(text: string): boolean {
  const [spelling, rest] = splitOption(text);
  const [name, option] = findOption(spelling);
  if (CALLBACKS.includes(name))
    return !/^[\w.]+$/.test(plain(rest)) || /\.[cm]?[jt]s$|\brun\b/i.test(plain(rest));
  if (name === 'delete') return parseFlag(plain(rest));
  if (name === 'tlsRigour') return !/^(?:normal|strict)$/i.test(plain(rest));
  if (name === 'permDefault') return octal.parse(plain(rest), 0) > 0o777;
  if (name === 'declare') return !/^(?:exchange|source|subscriber?)\s/i.test(rest);
  return POWERFUL.includes(name) || (option.status === 'works' && option.type === command);
}

function problemOf(text: string, trust: Trust | undefined): string | undefined {
  const [spelling, rest] = splitOption(text);
  const [name] = findOption(spelling);
  if (isTrustLine(name)) return 'only the host says what it trusts';
  if (name === 'include' && !INCLUDE_NAME.test(plain(rest)))
    return 'it may include only .inc files of the config folder';
  if (!trust || trust.lines.includes(text)) return undefined;
  const allow = 'which this host does not allow; it can with trustConfigLine';
  const variables = [...text.matchAll(/\$\{(\w+)\}/g)].map(([, variable = '']) => variable);
  // These could be secrets, and a value can be made to show in a report.
  const secret = variables.find(
    (each) =>
      /(?:broker|url|sendTo|^admin|^feeder|^management)$/i.test(each) ||
      (Object.hasOwn(process.env, each) && !HARMLESS_VARIABLES.includes(each)),
  );
  if (secret !== undefined) return `it reads \${${secret}}, ${allow}`;
  return needsLeave(text) ? `it has a ${name} line, ${allow}` : undefined;
}

/** Refuses what no bundle may hold and, given a host's `trust`, what that host does not allow. */
export function vetLines({ files }: Pick<Bundle, 'files'>, trust?: Trust): void {
  for (const [name, content] of Object.entries(files)) {
    if (!isBundleFileName(name))
      throw refusal(`${name}: a bundle holds only COMPONENT/NAME.conf and .inc files`);
    // Comments too.
    const secretLine = content.split(/\r\n|\r|\n/).findIndex((line) => hideSecrets(line) !== line) + 1;
    if (secretLine > 0)
      throw refusal(
        `${name}:${secretLine}: a bundle carries no secrets; put it in each node's credentials.conf`,
      );
    for (const line of linesOf(content, name)) vetLine(line, trust);
  }
}

export function vetLine({ where, text }: Line, trust: Trust | undefined): void {
  let problem: string | undefined;
  try {
    problem = problemOf(text, trust);
  } catch (error) {
    problem = describe(error);
  }
  if (problem !== undefined) throw refusal(`${where}: ${problem}`);
}

/** The folders of this host that a flow puts files in. */
function filledFolders(config: FlowConfig): string[] {
  const { download, sendTo = '', inflight = '' } = config.options;
  const isSender = config.component === 'sender';
  if (!download || (isSender && !/^file:/i.test(sendTo))) return [];
  const roots = writtenRoots(config).map((root) => (isSender ? resolve(fileURLToPath(sendTo), root) : root));
  return isAbsolute(inflight) ? [...roots, inflight] : roots;
}

/** Whether a path could lead upward, however its variables are filled in. */
function mayClimb(template: string): boolean {
  return (
    /\$\{[^}]*[./\\]/.test(template) ||
    /(?:^|[/\\])\.\.(?:$|[/\\])/.test(template.replaceAll(/\$\{[^}]*\}/g, ''))
  );
}

/** Refuses a config that reaches beyond the folders that the host allows, or into Pitcher's own. */
export function vetFolders(config: FlowConfig, { folders }: Trust, { configDir, stateDir }: Home): void {
  const values: Readonly<Record<string, unknown>> = config.options;
  // A directory is known by its rules, and a poll's path is on another host.
  const elsewhere = ['directory', 'trustConfigFolder', ...(config.name.startsWith('poll/') ? ['path'] : [])];
  const named = Object.entries(flowOptions)
    .filter(
      ([name, option]) =>
        option.status === 'works' &&
        (option.type === path || option.type === paths) &&
        !elsewhere.includes(name),
    )
    .flatMap(([name]) => (values[name] as string | string[] | undefined) ?? []);
  const directories = [...config.rules, config.unmatched].flatMap(({ directory }) => directory ?? []);
  const climbing = [...named, ...directories, config.options.inflight ?? ''].find(mayClimb);
  if (climbing !== undefined) throw refusal(`${config.name}: ${climbing} could lead out of its folder`);

  const own = [configDir, stateDir].map((folder) => realLocation(folder));
  const allowed = folders.map((folder) => realLocation(resolve(folder)));
  for (const given of [...filledFolders(config), ...named.map((each) => expandSetting(config, each))]) {
    // The node may be started in another folder next time.
    if (!isAbsolute(given))
      throw refusal(
        `${config.name}: ${given || 'having no directory'} depends on where the node starts; give an absolute path`,
      );
    const folder = realLocation(resolve(given));
    if (own.some((each) => isWithin(each, folder) || isWithin(folder, each)))
      throw refusal(`${config.name}: ${given} overlaps Pitcher's own folders`);
    if (!allowed.some((each) => isWithin(each, folder))) {
      throw refusal(`${config.name}: this host does not allow ${given}; it can with trustConfigFolder`);
    }
  }
}
