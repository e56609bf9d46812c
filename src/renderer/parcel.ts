import { Fault } from '../contract/contract.ts';
import { lastName } from '../words/names.ts';
import { post } from './host.ts';

const UPLOADS_AT_ONCE = 4;

/** What the user has dropped or chosen. */
export interface Parcel {
  readonly names: readonly string[];
  /** Where the engine can read it. */
  paths(): Promise<string[]>;
}

type Upload = readonly [relPath: string, file: File];

export function parcelOfPaths(paths: readonly string[]): Parcel {
  return { names: paths.map(lastName), paths: () => Promise.resolve([...paths]) };
}

/** A browser tells no paths, so the engine gets a copy. */
export function parcelOfUploads(items: readonly (File | FileSystemEntry)[]): Parcel {
  return {
    names: items.map(({ name }) => name),
    paths: async () => {
      const batch = crypto.randomUUID();
      const paths = new Set<string>();
      const uploads = filesOf(items);
      const upload = async (): Promise<void> => {
        for await (const [path, file] of uploads) {
          const reply = await post(`drop?${new URLSearchParams({ batch, path })}`, file);
          if ('fault' in reply) throw new Fault(reply.fault, reply.detail);
          paths.add(reply.value as string);
        }
      };
      await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, upload));
      if (paths.size === 0) throw new Fault('folder', 'it holds no files');
      return [...paths];
    },
  };
}

async function* filesOf(items: readonly (File | FileSystemEntry)[]): AsyncGenerator<Upload> {
  for (const item of items) {
    if (item instanceof File) yield [item.webkitRelativePath || item.name, item];
    else if (item.isFile) {
      const file = await new Promise<File>((found, failed) =>
        (item as FileSystemFileEntry).file(found, failed),
      );
      yield [item.fullPath.slice(1), file];
    } else {
      const reader = (item as FileSystemDirectoryEntry).createReader();
      const more = (): Promise<FileSystemEntry[]> => new Promise(reader.readEntries.bind(reader));
      for (let some = await more(); some.length > 0; some = await more()) yield* filesOf(some);
    }
  }
}
