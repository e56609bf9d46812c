import { basename } from 'node:path';
import { pathToFileURL } from 'node:url';
import { app } from 'electron';
import { engineFile } from './root.ts';
import { start } from './start.ts';

const JOB_RUNNER = 'job-runner.js';

// A fuse keeps the app from standing in for Node, so it runs its own copy of the script for `job local`.
if (basename(process.argv[1] ?? '') === JOB_RUNNER) {
  await import(pathToFileURL(engineFile(JOB_RUNNER)).href);
  app.exit();
} else start(process.argv);
