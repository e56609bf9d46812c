/** The path that a change affects. */
export interface Target {
  /** Nothing may be touched outside this folder. */
  readonly root: string;
  readonly path: string;
  /** Where the new file is made before it takes its name. */
  readonly temporary: string;
  readonly folderMode: number;
  /** The stamp of the file that this flow last put at `path`. */
  readonly ownStamp: string | undefined;
  /** No link may lie between `root` and `path`. A pump counts and removes files by their paths. */
  readonly isDirect?: boolean;
}

export interface Attributes {
  readonly mode?: number | undefined;
  /** In milliseconds. */
  readonly mtime?: number | undefined;
  readonly atime?: number | undefined;
}

export type Action =
  /** Without bytes, the temporary file is already written. */
  | ({ readonly kind: 'file'; readonly bytes: Uint8Array | undefined } & Attributes)
  /** Makes the folders that a file to be streamed will need, and frees its temporary name. */
  | { readonly kind: 'prepare' }
  /** Takes the right file, found in place, for our own: checks its name and makes it durable. */
  | { readonly kind: 'keep' }
  | { readonly kind: 'mkdir' }
  | { readonly kind: 'remove' }
  | { readonly kind: 'link'; readonly to: string }
  /** `fromStamp` is to `from` what `ownStamp` is to the target. */
  | { readonly kind: 'hlink' | 'move'; readonly from: string; readonly fromStamp?: string | undefined };

export interface Change {
  readonly target: Target;
  readonly action: Action;
}
