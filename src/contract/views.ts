import type { FolderForm, Settings } from './requests.ts';

export type Direction = FolderForm['direction'];
export type Overall = 'idle' | 'busy' | 'paused' | 'offline' | 'attention';
export type FileState = 'received' | 'in-flight' | 'delivered' | 'failed' | 'overdue';
export type Page = 'activity' | 'history' | 'folders' | 'problems' | 'settings';

export interface Connection {
  /** Its URL without the secret. */
  readonly label: string;
  readonly title: string;
  readonly user: string;
  readonly isPump: boolean;
  readonly canSend: boolean;
}

/** One config. */
export interface Folder {
  readonly name: string;
  /** Nothing for a flow that only relays, or whose config cannot be read. */
  readonly direction: Direction | undefined;
  readonly path: string | undefined;
  readonly connection: string | undefined;
  readonly state: 'running' | 'offline' | 'held' | 'failed' | 'stopped';
  readonly isOn: boolean;
  readonly filters: number;
  readonly isRestricted: boolean;
}

export interface FileRow {
  readonly number: number;
  readonly state: FileState;
  readonly relPath: string;
  readonly localPath: string;
  readonly time: number;
  readonly size?: number | undefined;
  readonly sender?: string | undefined;
  /** Of a sent file: how many of those who want it have it. */
  readonly reach?: { readonly count: number; readonly total: number };
}

export interface Transfer {
  readonly direction: Direction;
  readonly relPath: string;
  readonly done: number;
  readonly size: number;
  readonly bytesPerSecond: number;
}

export interface Traffic {
  readonly bytesPerSecond: number;
  readonly filesPerSecond: number;
  readonly waiting: number;
}

export type ProblemKind =
  | 'login'
  | 'certificate'
  | 'offline'
  | 'folder-missing'
  | 'disk-full'
  | 'held'
  | 'config'
  | 'pump'
  | 'deserted'
  | 'retrying'
  | 'given-up'
  | 'undelivered'
  | 'drop';

export interface Problem {
  /** The same for as long as the problem lasts. */
  readonly id: string;
  readonly kind: ProblemKind;
  /** The folder, server or file that it concerns. */
  readonly subject: string;
  readonly count: number;
  /** The engine's own words, in English. */
  readonly details: readonly string[];
  readonly config?: string | undefined;
  readonly connection?: string | undefined;
}

/** The other kinds usually pass by themselves. */
export function needsUser({ kind }: Problem): boolean {
  return kind !== 'offline' && kind !== 'held' && kind !== 'retrying';
}

export interface Snapshot {
  readonly version: string;
  readonly overall: Overall;
  /** Another process runs the flows, so they cannot be paused from here. */
  readonly isAttached: boolean;
  readonly settings: Settings;
  readonly suggested: { readonly home: string; readonly folder: string; readonly sr3: string };
  readonly connections: readonly Connection[];
  readonly folders: readonly Folder[];
  readonly traffic: Readonly<Record<Direction, Traffic>>;
  readonly transfers: readonly Transfer[];
  /** Newest first. */
  readonly recent: readonly FileRow[];
  /** Rises by one with each file received. */
  readonly arrivals: number;
  readonly problems: readonly Problem[];
}

export interface HistoryPage {
  readonly total: number;
  readonly upTo: number;
  readonly rows: readonly FileRow[];
}

export type StopState = 'passed' | 'delivered' | 'filtered' | 'superseded' | 'failed' | 'waiting' | 'away';

/** One place on a file's journey, and the places beyond it. */
export interface JourneyStop {
  readonly role: 'pump' | 'recipient';
  readonly user: string;
  readonly node: string;
  readonly state: StopState;
  readonly time: number | undefined;
  /** Why it failed, or is held. */
  readonly cause: string | undefined;
  /** How much of a large file has come. */
  readonly fraction: number | undefined;
  readonly jobs: readonly { readonly ok: boolean; readonly text: string }[];
  readonly next: readonly JourneyStop[];
}

export interface Journey {
  readonly file: FileRow;
  readonly first: JourneyStop;
}

export interface LinkFacts {
  readonly user: string;
  readonly host: string;
  readonly port: number;
  readonly security: 'pinned' | 'authority' | 'loopback';
  readonly fingerprint: string | undefined;
  /** The label of the connection that it would renew. */
  readonly known: string | undefined;
}

export interface FolderConfig {
  readonly stamp: string;
  /** Why it cannot run. */
  readonly trouble: string | undefined;
  readonly text: string;
  /** Nothing if the config says more than the form can edit safely. */
  readonly form: FolderForm | undefined;
}

export interface Preview {
  readonly total: number;
  readonly matched: number;
  readonly files: readonly { readonly relPath: string; readonly taken: boolean }[];
  readonly sampleTaken: boolean | undefined;
}

export interface Imported {
  readonly name: string;
  readonly runs: boolean;
  readonly notes: readonly string[];
}

export type Prompt =
  | { readonly page: Page }
  | { readonly link: string }
  | { readonly paths: readonly string[] };
