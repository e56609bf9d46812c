import { Fault } from '../../src/contract/contract.ts';
import type { Imported } from '../../src/contract/views.ts';
import { expandHome } from '../../src/core/config/lines.ts';
import { listFlowConfigs } from '../../src/core/config/load.ts';
import { hideSecrets } from '../../src/core/config/secrets.ts';
import type { Home } from '../../src/core/home.ts';
import { Marks } from '../../src/core/node/marks.ts';
import { takeOverSr3 } from '../cli/import.ts';
import { typedFolder } from './places.ts';

/** They come in turned off, since an sr3 folder often holds configs that nobody has run for years. */
export async function importSr3({ configDir, stateDir }: Home, typed: string): Promise<Imported[]> {
  const from = expandHome(typedFolder(typed));
  const [names, known] = [listFlowConfigs(from), listFlowConfigs(configDir)];
  if (names.length === 0) throw new Fault('folder', `there are no configs in ${from}`);
  const disabled = new Marks(stateDir, 'disabled');
  for (const name of names) if (!known.includes(name)) disabled.add(name);
  return (await takeOverSr3(configDir, from, {})).map(({ config: name, ok, result }) => ({
    name,
    runs: ok && names.includes(name),
    notes: hideSecrets(result)
      .split(ok ? '; ' : '\n')
      .filter((note) => note !== 'ok'),
  }));
}
