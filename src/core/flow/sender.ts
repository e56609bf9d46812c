import { hostname } from 'node:os';
import { posix } from 'node:path';
import { refusal } from '../errors.ts';
import type { LocalOp, Placement } from '../placement/place.ts';
import { Putter, type Store, type Upload } from '../transport/store.ts';
import { type Transport, Unreachable } from '../transport/transport.ts';
import type { FlowContext } from './context.ts';
import { attributesOf, smallBytes } from './download.ts';
import type { Turn } from './lanes.ts';
import { partialPath } from './partial-names.ts';
import type { Effect, Remote } from './receiver.ts';
import type { Task } from './task.ts';
import { type Verified, Verifier } from './verify.ts';

const NOT_IMPLEMENTED = 501;
/** A path's record has a stamp for as long as something is there. */
const SENT = 'sent';

/** Carries out a receiver's work on a server. */
export class Sender implements Remote {
  readonly #context: FlowContext;
  readonly #store: Store;
  readonly #putter: Putter;
  readonly #subject: string;
  readonly #owner: string;

  constructor(context: FlowContext, store: Store, label: string) {
    this.#context = context;
    this.#store = store;
    this.#putter = new Putter(store);
    this.#subject = `sending to ${label}`;
    this.#owner = `${hostname()} ${context.stateDir} ${context.id} `;
  }

  async carryOut(
    task: Task,
    { path, fileOp }: Placement,
    turn: Turn,
    source: () => Transport,
  ): Promise<Effect> {
    const { conditions, config } = this.#context;
    try {
      const isRemoval = fileOp?.kind === 'remove' || fileOp?.kind === 'rmdir';
      if (!config.options.overwrite && !isRemoval && (await this.#store.stat(path))?.kind === 'file')
        return { outcome: 'filtered out', stamp: undefined };
      const isDone = fileOp && (await this.#operate(path, fileOp));
      const verified = isDone ? undefined : await this.#send(path, turn, () => task.transport ?? source());
      conditions.clear(this.#subject);
      return { outcome: 'delivered', stamp: isRemoval ? undefined : SENT, verified };
    } catch (error) {
      if (error instanceof Unreachable) conditions.set(this.#subject, 'offline', error.message);
      throw error;
    }
  }

  remove(path: string): Promise<void> {
    return this.#store.remove(path);
  }

  /** False if the file has to be sent. A renamed one is, since no server can prove that it has the old one. */
  async #operate(path: string, fileOp: LocalOp): Promise<boolean> {
    const store = this.#store;
    const { permDirDefault, fileEvents } = this.#context.config.options;
    switch (fileOp.kind) {
      case 'hlink':
        return false;
      case 'remove':
        await store.remove(path);
        return true;
      case 'mkdir':
        await this.#putter.makeFolder(path, permDirDefault);
        return true;
      case 'rmdir':
        this.#putter.forget(path);
        if (store.removeFolder && (await store.stat(path))) await store.removeFolder(path);
        return true;
      case 'link':
        await this.#link(path, posix.relative(posix.dirname(path), fileOp.target) || '.');
        return true;
      case 'rename': {
        const { from, certain, directory } = fileOp;
        if (!directory) return false;
        if (from === undefined || !certain || !fileEvents.has('delete'))
          return this.#operate(path, { kind: 'mkdir' });
        if (!store.rename) throw refusal('this server cannot rename a folder', NOT_IMPLEMENTED);
        if ((await store.stat(from))?.kind !== 'folder') return this.#operate(path, { kind: 'mkdir' });
        this.#putter.forget(from);
        await this.#putter.create({ ...this.#upload(path), temporary: undefined }, () =>
          this.#putter.replace(from, path),
        );
        return true;
      }
    }
  }

  async #link(path: string, target: string): Promise<void> {
    const { symlink } = this.#store;
    if (!symlink) throw refusal('this server cannot make links', NOT_IMPLEMENTED);
    // Nothing checks where a path leads on the server, and links that climb can be chained to lead anywhere.
    if (target.split('/').includes('..'))
      throw refusal(`a sender makes no link that leads up, as ${target} does`);
    await this.#putter.create(
      { ...this.#upload(path), temporary: partialPath(path, this.#owner, undefined, posix) },
      (at) => symlink(at, target),
    );
  }

  async #send(path: string, turn: Turn, source: () => Transport): Promise<Verified> {
    const { activity, config } = this.#context;
    const { options } = config;
    const { message } = turn;
    const upload = this.#upload(path);
    const verifier = new Verifier(message, options);
    const bytes = await smallBytes(turn, source, verifier, options);
    const attributes = { ...attributesOf(message, options), masked: options.inflight === 'umask' };
    if (bytes) {
      const verified = verifier.whole(bytes);
      await turn.interruptible((signal) => this.#putter.put(upload, bytes, attributes, signal));
      return verified;
    }

    using transfer = activity.transfers.begin('sending', message, path);
    let verified: Verified | undefined;
    let hasBegun = false;
    // The last chunk waits for the verdict, so no server ever holds the whole of a wrong file.
    async function* checked(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
      let held: Uint8Array | undefined;
      hasBegun = true;
      for await (const chunk of chunks) {
        turn.progress++;
        transfer.add(chunk.length);
        verifier.add(chunk);
        if (held) yield held;
        held = chunk;
      }
      verified = verifier.end();
      if (held) yield held;
    }
    try {
      const size = options.acceptSizeWrong ? undefined : message.size;
      await turn.interruptible((signal) =>
        source().stream(message, signal, (chunks) =>
          this.#putter.put(upload, { size, chunks: checked(chunks) }, attributes, signal),
        ),
      );
      if (!verified) throw new Error('the server did not take the whole file');
      return verified;
    } catch (error) {
      const isInPlace = upload.temporary === undefined && this.#store.rename !== undefined;
      if (isInPlace && hasBegun) await this.#store.remove(path).catch(() => {});
      throw error;
    }
  }

  #upload(path: string): Upload {
    const { inflight, permDirDefault } = this.#context.config.options;
    const isInPlace = inflight === 'none' || inflight === 'umask';
    return {
      path,
      temporary: isInPlace ? undefined : partialPath(path, this.#owner, inflight, posix),
      folderMode: permDirDefault,
    };
  }
}
