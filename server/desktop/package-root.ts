import { readFileSync } from 'node:fs';
import { findPackageJSON } from 'node:module';
import { dirname } from 'node:path';

const manifest = findPackageJSON(import.meta.url) ?? '';

export const PACKAGE_ROOT = dirname(manifest);
export const { version: VERSION } = JSON.parse(readFileSync(manifest, 'utf8')) as { version: string };
