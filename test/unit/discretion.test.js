import assert from 'node:assert/strict';
import { test } from 'node:test';
import { exceptPrivate } from '../../src/core/flow/discretion.ts';

test("a link's private files are left out of reports on a plain broker", () => {
  const told = [];
  const reporter = exceptPrivate(
    { input: { broker: { kind: 'link' } } },
    { report: ({ relPath }, code) => told.push([relPath, code]) },
  );
  reporter.report({ relPath: 'private', extra: { readers: 'bob@hub' } }, 201, 'delivered');
  reporter.report({ relPath: 'public', extra: { to_clusters: 'hub' } }, 201, 'delivered');
  assert.deepEqual(told, [['public', 201]]);
});
