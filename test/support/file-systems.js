import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { commitChanges } from '../../src/core/disk/committing.ts';
import { Confinement } from '../../src/core/disk/confinement.ts';
import { hashLarge, inspect } from '../../src/core/disk/reading.ts';

/** The disk thread's work, done on the test's own thread, where `node:fs` can be changed. */
export const sameThreadDisk = {
  warm() {},
  close() {},
  inspect: async (path) => inspect(path),
  hash: (request) => hashLarge(request, new Confinement()),
  async commit(target, action) {
    const [{ status, value, reason }] = await commitChanges([{ target, action }]);
    if (status === 'rejected') throw reason;
    return value;
  },
};

/** Until the test ends, calls to `owner[name]` go to `replacement(original, ...values)`. */
export function intercept(t, owner, name, replacement) {
  const original = owner[name];
  owner[name] = Object.assign(function (...values) {
    return replacement(original.bind(this), ...values);
  }, original);
  syncBuiltinESMExports();
  t.after(() => {
    owner[name] = original;
    syncBuiltinESMExports();
  });
}

/** Makes names below `root` blind to letter case and composition, and keeps their spelling, as APFS does. */
export function foldNames(t, root) {
  const { readdirSync, existsSync } = fs;
  const folded = (name) => name.normalize().toLowerCase();
  const stored = (path) => {
    if (typeof path !== 'string' || !path.startsWith(root) || path === root) return path;
    const folder = stored(dirname(path));
    const names = existsSync(folder) ? readdirSync(folder) : [];
    return join(folder, names.find((name) => folded(name) === folded(basename(path))) ?? basename(path));
  };
  const withStoredPath = (original, path, ...rest) => original(stored(path), ...rest);
  for (const name of [
    'lstatSync',
    'openSync',
    'mkdirSync',
    'readdirSync',
    'unlinkSync',
    'rmdirSync',
    'rmSync',
  ]) {
    intercept(t, fs, name, withStoredPath);
  }
  intercept(t, fs.realpathSync, 'native', withStoredPath);
  intercept(t, fs.promises, 'open', withStoredPath);
  intercept(t, fs, 'symlinkSync', (link, target, path) => link(target, stored(path)));
  intercept(t, fs, 'renameSync', (rename, from, to) => {
    rename(stored(from), stored(to));
    rename(stored(to), join(stored(dirname(to)), basename(to)));
  });
}

/** While `full` is set on the result, a write to an open file stores one byte and then fails. */
export function limitSpace(t, code = 'ENOSPC') {
  const space = { full: false, failures: 0 };
  const fail = (fd) => {
    space.failures++;
    fs.writeSync(fd, 'x');
    throw Object.assign(new Error(`${code}: no space left on device, write`), { code });
  };
  intercept(t, fs, 'writeFileSync', (write, fd, ...rest) =>
    space.full && typeof fd === 'number' ? fail(fd) : write(fd, ...rest),
  );
  intercept(t, fs.promises, 'open', async (original, ...values) => {
    const handle = await original(...values);
    for (const name of ['write', 'writev']) {
      const write = handle[name].bind(handle);
      handle[name] = async (...rest) => (space.full ? fail(handle.fd) : write(...rest));
    }
    return handle;
  });
  return space;
}
