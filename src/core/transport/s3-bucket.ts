import type { Dispatcher } from 'undici';
import { Failure, refusal } from '../errors.ts';
import { HttpAgents, patiently } from './http-agents.ts';
import type { Account } from './servers.ts';
import type { TransportSettings } from './transport.ts';

export interface S3Request {
  readonly method: 'GET' | 'HEAD' | 'PUT' | 'POST' | 'DELETE';
  readonly key: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: Uint8Array;
  readonly signal?: AbortSignal | undefined;
}

/** The children of an XML element: the text of each, by name. */
export type Fields = Readonly<Record<string, string | undefined>>;

/** Every element that has children, by name. */
export async function readXml(text: string): Promise<Map<string, Fields[]>> {
  const { Parser } = await import('htmlparser2');
  const elements = new Map<string, Fields[]>();
  const open: Map<string, string>[] = [];
  let content = '';
  const handler = {
    onopentagname(): void {
      open.push(new Map());
      content = '';
    },
    ontext: (more: string): void => void (content += more),
    onclosetag(name: string, isImplied: boolean): void {
      const children = open.pop();
      if (!children?.size) return void open.at(-1)?.set(name, content);
      // It was cut short.
      if (isImplied) return;
      if (!elements.has(name)) elements.set(name, []);
      elements.get(name)?.push(Object.fromEntries(children));
    },
  };
  new Parser(handler, { xmlMode: true }).end(text);
  return elements;
}

/** Stricter than `encodeURIComponent`, as signatures need. */
function encoded(text: string): string {
  return encodeURIComponent(text).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** Signed requests to one bucket. Keys come from credentials.conf or the environment, and from nowhere else. */
export class S3Bucket {
  readonly #account: Account;
  readonly #agents: HttpAgents;
  readonly #endpoint: URL | undefined;
  readonly #keys:
    | { accessKeyId: string; secretAccessKey: string; sessionToken?: string | undefined }
    | undefined;
  #region: string;

  constructor(account: Account, settings: TransportSettings) {
    const { user, password, details, isNamed, host, label } = account;
    const { env } = process;
    if (!/^[\w][\w.-]*$/.test(host) || account.port !== undefined)
      throw refusal(`${label} names no bucket; a server's address goes in s3_endpoint, in credentials.conf`);
    const endpoint = details?.get('s3_endpoint') ?? env['AWS_ENDPOINT_URL_S3'] ?? env['AWS_ENDPOINT_URL'];
    this.#account = account;
    this.#agents = new HttpAgents(settings);
    this.#endpoint =
      endpoint === undefined
        ? undefined
        : new URL(endpoint.includes('://') ? endpoint : `https://${endpoint}`);
    this.#region = details?.get('s3_region') ?? env['AWS_REGION'] ?? env['AWS_DEFAULT_REGION'] ?? 'us-east-1';
    // An announcement alone must not borrow the environment's keys for a bucket of its choice.
    const [accessKeyId, secretAccessKey, sessionToken] =
      password === undefined && isNamed
        ? [env['AWS_ACCESS_KEY_ID'], env['AWS_SECRET_ACCESS_KEY'], env['AWS_SESSION_TOKEN']]
        : [user, password, details?.get('s3_session_token')];
    this.#keys = accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined;
  }

  /** Resolves with any answer. The caller must read its body. */
  async send(request: S3Request): Promise<Dispatcher.ResponseData> {
    const used = this.#region;
    const answer = await this.#sendOnce(request);
    const region = answer.headers['x-amz-bucket-region'];
    if (
      answer.statusCode < 300 ||
      typeof region !== 'string' ||
      region === used ||
      !/^[a-z\d-]+$/.test(region)
    )
      return answer;
    await answer.body.dump();
    this.#region = region;
    return this.#sendOnce(request);
  }

  /** Resolves only with a success. */
  async succeed(request: S3Request): Promise<Dispatcher.ResponseData> {
    const answer = await this.send(request);
    if (answer.statusCode < 300) return answer;
    throw this.#failure(request, answer.statusCode, await readXml(await answer.body.text()));
  }

  /** The fields of an answer's root element, and all its elements. An error may come with status 200. */
  async document(request: S3Request, root: string): Promise<[root: Fields, elements: Map<string, Fields[]>]> {
    const answer = await this.succeed(request);
    const elements = await readXml(await answer.body.text());
    const fields = elements.get(root)?.[0];
    if (!fields) throw this.#failure(request, answer.statusCode, elements);
    return [fields, elements];
  }

  close(): Promise<void> {
    return this.#agents.close();
  }

  #failure({ method, key }: S3Request, status: number, elements: Map<string, Fields[]>): Failure {
    const { Code = 'an unexpected body', Message } = elements.get('Error')?.[0] ?? {};
    return new Failure(
      'retry',
      `${this.#account.label}/${key} answered ${method} with ${status} ${Code}${Message ? `: ${Message}` : ''}`,
    );
  }

  async #sendOnce({
    method,
    key,
    query = {},
    headers = {},
    body,
    signal,
  }: S3Request): Promise<Dispatcher.ResponseData> {
    const { host: bucket, details } = this.#account;
    const region = this.#region;
    // A name with a dot would not match Amazon's certificate as part of a host name.
    const inHost = !this.#endpoint && /^[a-z\d-]+$/.test(bucket);
    const { origin, host, pathname } =
      this.#endpoint ?? new URL(`https://${inHost ? `${bucket}.` : ''}s3.${region}.amazonaws.com`);
    const pairs = Object.entries(query).flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${encoded(value)}`,
    );
    const path = `${pathname.replace(/\/$/, '')}${inHost ? '' : `/${bucket}`}/${key.split('/').map(encoded).join('/')}${pairs.length > 0 ? '?' : ''}${pairs.join('&')}`;
    const type = body && {
      'content-type': method === 'POST' ? 'application/xml' : 'application/octet-stream',
    };
    const signed = {
      service: 's3',
      region,
      method,
      host,
      path,
      headers: { ...type, ...headers },
      body: body && Buffer.from(body.buffer, body.byteOffset, body.length),
    };
    if (this.#keys) (await import('aws4')).default.sign(signed, this.#keys);
    const sent = Object.entries(signed.headers).flatMap(([name, value]) => [name, String(value)]);
    return patiently(this.#agents.for(origin, details?.get('ca_file')), {
      origin,
      method,
      path,
      headers: sent,
      body,
      signal,
    });
  }
}
