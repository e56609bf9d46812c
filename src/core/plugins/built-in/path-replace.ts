import { basename, dirname, join, posix, resolve, sep } from 'node:path';
import { isWithin } from '../../disk/confinement.ts';
import { refusal } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import type { LocalOp, Placement } from '../../placement/place.ts';
import type { BuiltIn } from './built-in.ts';

/** Replaces the first occurrence of each `pathReplace` text, in where a file goes and what it is announced as. */
export function pathReplace({ config }: FlowContext): BuiltIn {
  const { pathReplace: pairs, pathReplaceFields: fields } = config.options;
  const swap = (field: string, text: string): string =>
    fields.has(field)
      ? pairs.reduce((last, [before, after]) => last.replace(before, () => after), text)
      : text;
  const moved = (path: string): string => join(swap('dir', dirname(path)), swap('file', basename(path)));

  const operation = (fileOp: LocalOp | undefined, inside: (path: string) => string): LocalOp | undefined => {
    if (fileOp?.kind === 'link' || fileOp?.kind === 'hlink')
      return { ...fileOp, target: inside(fields.has(fileOp.kind) ? moved(fileOp.target) : fileOp.target) };
    if (fileOp?.kind !== 'rename' || fileOp.from === undefined) return fileOp;
    return { ...fileOp, from: inside(fields.has('rename') ? moved(fileOp.from) : fileOp.from) };
  };

  return {
    place(placement): Placement {
      const { dir, base } = posix.parse(placement.postRelPath);
      const postRelPath = posix.join(swap('dir', dir), swap('file', base));
      if (placement.path === '') return { ...placement, postRelPath };
      const root = resolve(swap('dir', placement.root));
      const inside = (path: string): string => {
        if (path !== root && isWithin(root, path)) return path;
        throw refusal(`pathReplace would lead to ${path}, outside ${root}`);
      };
      const path = inside(moved(placement.path));
      // A replacement that fell above the announced part of the path leaves that part as it was.
      const isSame = path.replaceAll(sep, '/').endsWith(`/${placement.postRelPath}`);
      return {
        ...placement,
        root,
        path,
        fileOp: operation(placement.fileOp, inside),
        postRelPath: isSame ? placement.postRelPath : postRelPath,
      };
    },
  };
}
