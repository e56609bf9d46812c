import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { after } from 'node:test';
import { loadFlowConfig } from '../../src/core/config/load.ts';

const scratch = mkdtempSync(join(tmpdir(), 'pitcher-config-'));
after(() => rmSync(scratch, { recursive: true }));

export const BROKER = 'broker amqp://anonymous@localhost/';
export const POST_BROKER = 'post_broker amqp://tfeed@localhost/';

/** Writes a config folder, with logins for the two brokers above. A file is its text or its lines. */
export function configTree(files) {
  const configDir = mkdtempSync(join(scratch, 'tree-'));
  const credentials = ['amqp://anonymous:anonymous@localhost/', 'amqp://tfeed:hunter2@localhost/'];
  for (const [name, content] of Object.entries({ 'credentials.conf': credentials, ...files })) {
    mkdirSync(dirname(join(configDir, name)), { recursive: true });
    writeFileSync(join(configDir, name), Array.isArray(content) ? content.join('\n') : content);
  }
  return configDir;
}

export function loadLines(component, lines, files = {}) {
  const configDir = configTree({ [`${component}/x.conf`]: lines, ...files });
  return loadFlowConfig(`${component}/x`, { configDir });
}
