/** The processes of a flow or node that keeps running. Disposing of it stops them. */
export interface Running extends AsyncDisposable {
  readonly pids: readonly number[];
  /** Throws if a process has ended. */
  readonly check: () => void;
}

/** One of the programs under comparison. Both read the same configs; `home` is an empty folder for state. */
export interface Side {
  readonly name: string;
  start(home: string, component: string, config: string): Promise<Running>;
  /** Announces everything in the folders, and returns once the program has exited. */
  post(home: string, config: string, folders: readonly string[]): Promise<void>;
}
