import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { BuiltInName, Callback } from '../config/plugins.ts';
import { suggestion } from '../config/suggestion.ts';
import { describe, refusal } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import type { BuiltIn } from './built-in/built-in.ts';
import { delay } from './built-in/delay.ts';
import { deleteAfterWork } from './built-in/delete.ts';
import { logMetrics, logReports } from './built-in/logging.ts';
import { pathReplace } from './built-in/path-replace.ts';
import { httpToHttps, sftpAbsolute, toLocalFile, trimLegacyFields } from './built-in/rewriting.ts';
import { runCommands } from './built-in/run.ts';
import { namesToPipe } from './built-in/rxpipe.ts';
import { scheduledPaths } from './built-in/scheduled.ts';
import { warnPastThresholds } from './built-in/thresholds.ts';
import { Hooks, type Loaded } from './hooks.ts';
import type { Plugin, PluginFactory } from './plugin.ts';

const HOOKS = ['gather', 'accept', 'received', 'announce', 'stop'] satisfies (keyof Plugin)[];

const BUILT_IN: Readonly<Record<BuiltInName, (context: FlowContext) => BuiltIn | Promise<BuiltIn>>> = {
  'accept.httptohttps': httpToHttps,
  'accept.pathreplace': pathReplace,
  'accept.sftp_absolute': sftpAbsolute,
  'accept.tolocalfile': toLocalFile,
  'accept.trim_legacy_fields': trimLegacyFields,
  'filter.fdelay': delay,
  'log.metrics': logMetrics,
  'log.reports': logReports,
  'log.thresholds': warnPastThresholds,
  run: runCommands,
  scheduled: scheduledPaths,
  'work.delete': deleteAfterWork,
  'work.rxpipe': namesToPipe,
};

async function importFactory(file: string): Promise<PluginFactory> {
  // Node keeps a module for good, so an edited one needs another address.
  const module = (await import(`${pathToFileURL(file).href}?${statSync(file).mtimeMs}`)) as {
    default?: unknown;
  };
  if (typeof module.default !== 'function') throw new Error('its default export is not a function');
  return module.default as PluginFactory;
}

function checked(plugin: unknown): Plugin {
  if (typeof plugin !== 'object' || plugin === null)
    throw new Error('its function returned no object of hooks');
  const isPlain = Object.getPrototypeOf(plugin) === Object.prototype;
  const unknown = Object.keys(isPlain ? plugin : {}).find((name) => !HOOKS.some((hook) => hook === name));
  if (unknown !== undefined)
    throw new Error(`"${unknown}" is not one of the hooks ${HOOKS.join(', ')}${suggestion(unknown, HOOKS)}`);
  return plugin;
}

async function load(context: FlowContext, callback: Callback): Promise<Loaded> {
  if (typeof callback === 'string') {
    const builtIn = await BUILT_IN[callback](context);
    return { name: callback, plugin: builtIn, builtIn };
  }
  const { config, log, stopping } = context;
  const name = 'file' in callback ? basename(callback.file) : callback.factory.name || 'a plug-in';
  try {
    const factory = 'file' in callback ? await importFactory(callback.file) : callback.factory;
    const args = 'file' in callback ? callback.args : [];
    const plugin = checked(await factory({ flow: config.name, args, log, refusal, signal: stopping }));
    if (plugin.gather && config.component !== 'flow') throw new Error('only the flow component calls gather');
    return { name, plugin };
  } catch (error) {
    throw refusal(`cannot start ${name}: ${describe(error)}`);
  }
}

/** Starts a flow's callbacks, in order. If one fails, those before it are stopped. */
export async function loadHooks(context: FlowContext): Promise<Hooks> {
  const loaded: Loaded[] = [];
  try {
    for (const callback of context.config.callbacks) loaded.push(await load(context, callback));
    if (context.config.component === 'flow' && !loaded.some(({ plugin }) => 'gather' in plugin))
      throw refusal('none of its callbacks has a gather hook');
  } catch (error) {
    await new Hooks(context, loaded).stop();
    throw error;
  }
  return new Hooks(context, loaded);
}
