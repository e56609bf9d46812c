import type { Input, Method } from './requests.ts';
import type {
  FolderConfig,
  HistoryPage,
  Imported,
  Journey,
  LinkFacts,
  Preview,
  Prompt,
  Snapshot,
} from './views.ts';

interface Answers {
  snapshot: Snapshot;
  history: HistoryPage;
  journey: Journey;
  describeLink: LinkFacts;
  greet: { pump: string; canSend: boolean };
  importSr3: Imported[];
  readFolder: FolderConfig;
  previewFolder: Preview;
  subfolders: string[];
  exportLog: string;
  choose: string[];
  nextPrompt: Prompt;
}

export type Output<Name extends Method> = Name extends keyof Answers ? Answers[Name] : void;

export type Handlers<Names extends Method> = {
  readonly [Name in Names]: (input: Input<Name>) => Output<Name> | Promise<Output<Name>>;
};

export type Call = <Name extends Method>(method: Name, input: Input<Name>) => Promise<Output<Name>>;

/** The window has words for each kind, in each language. */
export type FaultKind =
  | 'link'
  | 'login'
  | 'certificate'
  | 'unreachable'
  | 'folder'
  | 'overlap'
  | 'config'
  | 'changed'
  | 'proxy'
  | 'engine'
  | 'other';

export class Fault extends Error {
  readonly kind: FaultKind;

  constructor(kind: FaultKind, detail: string) {
    super(detail);
    this.kind = kind;
  }
}

/** Errors lose their members on the way between processes, so they travel as values. */
export type Reply = { readonly value: unknown } | { readonly fault: FaultKind; readonly detail: string };

export type Transport = (method: Method, input: unknown) => Promise<Reply>;

export function callsOver(transport: Transport): Call {
  return async <Name extends Method>(method: Name, input: Input<Name>) => {
    const reply = await transport(method, input);
    if ('fault' in reply) throw new Fault(reply.fault, reply.detail);
    return reply.value as Output<Name>;
  };
}

/** What the desktop app gives its window, as `window.pitcher`. */
export interface Bridge {
  readonly transport: Transport;
  readonly pathOf: (file: File) => string;
}

export const IPC_CHANNEL = 'pitcher';

export const PAGE_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; " +
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
    "require-trusted-types-for 'script'; trusted-types 'none'",
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
} as const;
