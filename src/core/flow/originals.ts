import { relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { refusal } from '../errors.ts';
import type { Announcement } from '../message/announcement.ts';
import { localOriginal } from '../plugins/built-in/original.ts';
import { FileTransport } from '../transport/file.ts';
import type { ChunkReader, RemoteFile, Transport } from '../transport/transport.ts';
import type { FlowContext } from './context.ts';

/** Reads a sender's files from this host, whatever URL they were announced at. */
export class Originals implements Transport {
  readonly #context: FlowContext;
  #latest: { readonly root: string; readonly baseUrl: string; readonly files: FileTransport } | undefined;

  constructor(context: FlowContext) {
    this.#context = context;
  }

  async read(announced: RemoteFile): Promise<Uint8Array> {
    const [files, file] = this.#locate(announced);
    return files.read(file);
  }

  async stream(announced: RemoteFile, signal: AbortSignal, reader: ChunkReader): Promise<void> {
    const [files, file] = this.#locate(announced);
    return files.stream(file, signal, reader);
  }

  #locate(announced: Pick<Announcement, 'baseUrl' | 'relPath' | 'size'>): [FileTransport, RemoteFile] {
    const original = localOriginal(this.#context.config, announced);
    if (!original) throw refusal('it is not below baseDir');
    const { root, path } = original;
    // The server that takes the files sets the pace, so reading them has no limit of its own.
    if (this.#latest?.root !== root)
      this.#latest = {
        root,
        baseUrl: pathToFileURL(root).href,
        files: new FileTransport(this.#context.disk, [root], Infinity),
      };
    return [
      this.#latest.files,
      { baseUrl: this.#latest.baseUrl, relPath: relative(root, path), size: announced.size },
    ];
  }
}
