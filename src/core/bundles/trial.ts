import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Broker, FlowConfig } from '../config/flow-config.ts';
import { readLines } from '../config/lines.ts';
import { listFlowConfigs, loadFlowConfig } from '../config/load.ts';
import { describe, refusal } from '../errors.ts';
import type { Home } from '../home.ts';
import { keepsRunning } from '../node/config-keeper.ts';
import { loopedFolder, reachOf } from '../node/feedback.ts';
import { HostFiles } from './host-files.ts';
import { type Change, NEW_SUFFIX, writeChange } from './installed.ts';
import { isTrustLine, type Trust, vetFolders } from './vetting.ts';

/** Each config of a tree, or why it cannot be read. */
function loadAll(configDir: string): Map<string, FlowConfig | string> {
  const load = (name: string): FlowConfig | string => {
    try {
      return loadFlowConfig(name, { configDir });
    } catch (error) {
      return describe(error).replaceAll(join(configDir, '/'), '');
    }
  };
  return new Map(listFlowConfigs(configDir).map((name) => [name, load(name)]));
}

function usable(configs: ReadonlyMap<string, FlowConfig | string>): FlowConfig[] {
  return [...configs.values()].filter((config) => typeof config !== 'string');
}

/** The links over which a config takes bundles. */
export function bundleLinksOf({ options, input, output }: FlowConfig): Broker[] {
  const links = [input?.broker, output?.broker].flatMap((broker) => (broker?.kind === 'link' ? broker : []));
  return options.trustConfigKey.length > 0 ? links : [];
}

/** Read anew for each bundle, so that taking a key away works at once. */
export function readTrust(configDir: string): Trust {
  const all = usable(loadAll(configDir)).map(({ options }) => options);
  return {
    keys: all.flatMap((options) => options.trustConfigKey),
    folders: all.flatMap((options) => options.trustConfigFolder),
    lines: all.flatMap((options) => options.trustConfigLine),
  };
}

/** The node would start only one of the two flows, and so run only part of the bundle. */
function refuseLoop(config: FlowConfig, all: readonly FlowConfig[]): void {
  const reach = reachOf(config);
  const other = all.find((each) => keepsRunning(each) && loopedFolder(reach, reachOf(each)) !== undefined);
  if (other && keepsRunning(config))
    throw refusal(
      `${config.name} and ${other.name} would send received files back in a loop; use separate folders`,
    );
}

/** Makes the change in a copy of the config folder, and refuses it unless all that it touches is sound and allowed. */
export function tryChange(home: Home, change: Change, trust: Trust): void {
  const copy = mkdtempSync(join(home.stateDir, 'bundle-trial-'));
  try {
    cpSync(home.configDir, copy, {
      recursive: true,
      dereference: true,
      filter: (file) => !file.endsWith(NEW_SUFFIX) && existsSync(file),
    });
    const written = Object.keys(change.files).map((name) => join(copy, name));
    const guarded = [...Object.keys(change.files), ...Object.keys(change.undo)].find((name) =>
      readLines(join(copy, name))?.some(({ text }) => isTrustLine(text)),
    );
    if (guarded !== undefined)
      throw refusal(
        `${guarded} says what this host trusts, so no bundle may replace it; move those lines to default.conf`,
      );

    const before = loadAll(copy);
    const hostFiles = new HostFiles(copy, written, trust);
    writeChange(copy, change);
    const after = loadAll(copy);
    for (const [name, config] of after) {
      if (typeof config === 'string') {
        if (Object.hasOwn(change.files, `${name}.conf`) || typeof before.get(name) === 'object')
          throw refusal(config);
      } else if (config.files.some((file) => written.includes(file))) {
        const former = before.get(name);
        hostFiles.vet(config, typeof former === 'object' ? former : undefined);
        vetFolders(config, trust, home);
        refuseLoop(config, usable(after));
      }
    }
    if (usable(after).flatMap(bundleLinksOf).length === 0)
      throw refusal('it would leave this node no link to take later bundles over');
  } finally {
    rmSync(copy, { recursive: true, force: true });
  }
}
