#!/usr/bin/env node
import { enableCompileCache } from 'node:module';

// The program is imported afterwards, so that its modules come from the cache.
enableCompileCache();
const { main } = await import('./program.ts');
await main(process.argv);
