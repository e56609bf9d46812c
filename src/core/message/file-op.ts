import type { FileOp } from './announcement.ts';
import { badMessage, quote } from './limits.ts';
import { asMembers, asText, isAbsent, type Members } from './members.ts';

/** Flags are empty strings, so it is the presence of a key that counts. */
export function readFileOp(value: unknown): FileOp | undefined {
  const members = asMembers(value, 'fileOp');
  const directory = 'directory' in members || 'mkdir' in members;
  if ('rename' in members)
    return { kind: 'rename', from: asText(members.rename, 'fileOp.rename'), directory };
  if ('remove' in members) return { kind: directory ? 'rmdir' : 'remove' };
  if ('link' in members) return { kind: 'link', target: asText(members.link, 'fileOp.link') };
  if ('hlink' in members) return { kind: 'hlink', target: asText(members.hlink, 'fileOp.hlink') };
  if (directory) return { kind: 'mkdir' };
  const [unknown] = Object.keys(members);
  if (unknown === undefined) return undefined;
  throw badMessage(`unknown fileOp ${quote(unknown)}`);
}

/** v02 and early v03 name an operation in place of the checksum's method, with `link` and `oldname` beside it. */
export function olderFileOp(method: unknown, { link, oldname }: Members): Members | undefined {
  if (!isAbsent(oldname))
    return method === 'mkdir' ? { rename: oldname, directory: '' } : { rename: oldname };
  switch (method) {
    case 'remove':
      return { remove: '' };
    case 'mkdir':
      return { directory: '' };
    case 'rmdir':
      return { remove: '', directory: '' };
    case 'link':
      if (isAbsent(link)) throw badMessage('the message announces a symbolic link without its target');
      return { link };
    default:
      return undefined;
  }
}

export function writeFileOp(operation: FileOp): Members {
  switch (operation.kind) {
    case 'remove':
      return { remove: '' };
    case 'mkdir':
      return { directory: '' };
    case 'rmdir':
      return { remove: '', directory: '' };
    case 'link':
      return { link: operation.target };
    case 'hlink':
      return { hlink: operation.target };
    case 'rename':
      return operation.directory ? { rename: operation.from, directory: '' } : { rename: operation.from };
  }
}
