import { hash } from 'node:crypto';
import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { parseBrokerAddress } from './broker-url.ts';
import { Credentials } from './credentials.ts';
import { Draft } from './draft.ts';
import { finish } from './finish.ts';
import type { Broker, Component, FlowConfig, Recipe, Settings } from './flow-config.ts';
import { COMPONENTS, componentOfFolder, locateConfig } from './locate.ts';
import { naming } from './option-table.ts';

export { ConfigError } from './config-error.ts';
export { listFlowConfigs } from './locate.ts';

export interface ConfigContext {
  readonly configDir: string;
  /** The component of a bare name, and of a path whose folder is not named after one. */
  readonly defaultComponent?: Component | undefined;
}

/** Reads and checks a config, given as `component/name` or a path. Throws `ConfigError`. */
export function loadFlowConfig(nameOrPath: string, context: ConfigContext): FlowConfig {
  const configDir = resolve(context.configDir);
  const file = locateConfig(nameOrPath, configDir, context.defaultComponent);
  const configName = basename(file, '.conf');
  const own = componentOfFolder(file);
  const start = (component: Component): Draft => {
    const folder = own && basename(dirname(file));
    return new Draft({ component, folder, configName, configDir, literal: false });
  };
  const named = own ?? context.defaultComponent ?? inferComponent(start('subscribe'), file);
  const component = named === 'flow' ? borrowedComponent(start('flow'), file) : named;

  const draft = start(component);
  readShared(draft);
  draft.readFile(file);

  // State is kept by name, so files of the same name in other folders must not share one.
  const { folder = component } = draft.flow;
  const inTreeFile = join(configDir, folder, `${configName}.conf`);
  // The working directory has its links resolved, so it may reach the tree by another name.
  const inTree =
    file === inTreeFile ||
    (file.endsWith('.conf') &&
      existsSync(inTreeFile) &&
      realpathSync(dirname(file)) === realpathSync(dirname(inTreeFile)));
  return finish(draft, `${folder}/${configName}${inTree ? '' : `-${hash('sha256', file).slice(0, 8)}`}`, {
    configDir,
    component,
    file,
  });
}

/** Loads a config as it is now. Throws `ConfigError`. */
export function reloadFlowConfig(recipe: Recipe): FlowConfig {
  const { configDir, component } = recipe;
  if ('file' in recipe) return loadFlowConfig(recipe.file, { configDir, defaultComponent: component });
  return flowConfigFromSettings(component, recipe.name, recipe.settings, { configDir });
}

/** A config with no file. Its values are literal, and only credentials.conf is read. Throws `ConfigError`. */
export function flowConfigFromSettings(
  component: Component,
  name: string,
  settings: Settings,
  context: ConfigContext,
): FlowConfig {
  const configName = name.startsWith(`${component}/`) ? name.slice(component.length + 1) : name;
  const fullName = `${component}/${configName}`;
  const draft = new Draft({ component, configName, configDir: resolve(context.configDir), literal: true });
  for (const [option, ...words] of settings) draft.setLiteral(fullName, option, words);
  return finish(draft, fullName, { configDir: draft.flow.configDir, component, name, settings });
}

/** What admin.conf and default.conf ask of the broker as a whole. A bad line there is each flow's to report. */
export function loadSiteConfig(configDir: string): { exchanges: string[]; admin: Broker | undefined } {
  const draft = new Draft({ component: 'subscribe', configName: 'admin', configDir, literal: false });
  readShared(draft);
  const exchanges = [...draft.declaredExchanges];
  const url = (draft.given.get('admin') ?? draft.given.get('feeder'))?.at(-1);
  if (url === undefined || exchanges.length === 0) return { exchanges, admin: undefined };
  const credentials = new Credentials(join(configDir, 'credentials.conf'), draft.findings);
  return { exchanges, admin: naming('admin', () => credentials.broker(parseBrokerAddress(url))) };
}

/** The lines of admin.conf and default.conf that govern log files. A bad line there is each flow's to report. */
export function sharedLogLines(configDir: string): [option: string, texts: string[]][] {
  const draft = new Draft({ component: 'subscribe', configName: 'admin', configDir, literal: false });
  readShared(draft);
  return [...draft.given].filter(([option]) => option === 'permLog' || option === 'logRotateCount');
}

export function readShared(draft: Draft): void {
  draft.readFile(join(draft.flow.configDir, 'admin.conf'));
  draft.readFile(join(draft.flow.configDir, 'default.conf'));
  draft.startComponent();
}

/** The component that a `flow` config amounts to. Only one that gathers on a timetable stays `flow`. */
function borrowedComponent(trial: Draft, file: string): Component {
  readShared(trial);
  trial.readFile(file);
  const last = (option: string): string | undefined => trial.given.get(option)?.at(-1);
  const { names } = trial.callbackLines;
  const main = COMPONENTS.find((component) => component === last('flowMain'));
  if (main) return main;
  if (names.has('gather.file')) return last('sleep')?.startsWith('-') ? 'post' : 'watch';
  return names.has('gather.message') ? 'sarra' : 'flow';
}

/** Goes by the config's own lines, since default.conf may name brokers for every flow. */
function inferComponent(trial: Draft, file: string): Component {
  readShared(trial);
  trial.places.clear();
  trial.readFile(file);
  const has = (option: string): boolean => trial.places.has(option);
  if (has('pollUrl')) return 'poll';
  if (has('sendTo')) return 'sender';
  if (!has('broker')) return has('path') ? 'watch' : 'subscribe';
  if (!has('post_broker')) return 'subscribe';
  return has('download') || has('directory') ? 'sarra' : 'shovel';
}
