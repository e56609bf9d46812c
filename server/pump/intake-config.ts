import type { FlowConfig, Output } from '../../src/core/config/flow-config.ts';
import { formatLink } from '../../src/core/config/broker-url.ts';
import { flowConfigFromSettings } from '../../src/core/config/load.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { PublicAddress } from './address.ts';
import { PUBLIC_EXCHANGE } from './exchanges.ts';

/** A pump's intake is a sarra flow that reads from the pump's own port and announces on `xpublic`. */
export function intakeConfig(
  pump: PumpConfig,
  address: PublicAddress,
  configDir: string,
): { flowConfig: FlowConfig; output: Output } {
  const sarra = flowConfigFromSettings(
    'sarra',
    'pump',
    [
      ['broker', formatLink({ ...address, user: 'pump', secret: 'unused' })],
      ['directory', pump.directory],
      ['post_baseDir', pump.directory],
      ['post_baseUrl', address.url],
      // The web server, ours or another, must be able to read every file.
      ['permCopy', 'off'],
      ['queueType', pump.queueType],
      ['logLevel', pump.logLevel],
    ],
    { configDir },
  );
  if (!sarra.input) throw new Error('a sarra flow has an input');
  const broker = pump.brokers[0] ?? { ...sarra.input.broker, label: 'the embedded bus' };
  const output: Output = { broker, exchanges: [PUBLIC_EXCHANGE], format: 'v03', topicPrefix: 'v03' };
  return { flowConfig: { ...sarra, name: 'pump', input: undefined, output, notices: pump.notices }, output };
}
