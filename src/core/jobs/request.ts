import { hash } from 'node:crypto';
import type { JobSpec } from '../config/job-line.ts';
import type { JobRow, NewJob } from '../ledger/jobs.ts';
import type { Announcement } from '../message/announcement.ts';
import { fromV03, toV03 } from '../message/codec.ts';
import { digestAlgorithm, idOf, versionOf } from '../message/identity.ts';

type Names = Pick<NewJob, 'request' | 'clientId' | 'unkeyed'>;

function digest(...parts: unknown[]): string {
  return hash('sha256', JSON.stringify(parts)).slice(0, 32);
}

/** For a key given on this computer. */
export function namesOfKey(key: string): Names {
  return { request: digest('key', key), clientId: key };
}

function namesOfArrival(flow: string, spec: JobSpec, message: Announcement): Names {
  const { relPath, identity, extra } = message;
  const origin = message.origin ?? message.source ?? '';
  const key = extra?.['key'];
  // A random checksum is new at each post, and says nothing of the file.
  const checksum = identity?.method === 'random' ? undefined : identity?.value;
  const request = digest(flow, spec.command, origin, relPath, versionOf(message), checksum);
  if (typeof key !== 'string') return { request, clientId: request };
  return { request: digest('posted', origin, key, relPath), clientId: key, unkeyed: request };
}

/** The request that a file makes by arriving. */
export function requestOf(
  flow: string,
  spec: JobSpec,
  message: Announcement,
  path: string,
  stamp: string,
): NewJob {
  const algorithm = digestAlgorithm(message.identity);
  return {
    ...namesOfArrival(flow, spec, message),
    spec,
    path,
    stamp,
    checksum: algorithm ? `${algorithm},${message.identity?.value}` : null,
    messages: toV03({ ...message, content: undefined }),
  };
}

export function messagesOf({ messages }: JobRow): Announcement[] {
  return messages?.split('\n').map(fromV03) ?? [];
}

/** What a job is told of its file. */
export function environmentOf(flow: string, row: JobRow): Record<string, string> {
  const [message] = messagesOf(row);
  const details = {
    PITCHER_FLOW: flow,
    PITCHER_CLIENT_ID: row.clientId,
    PITCHER_ENGINE_ID: row.engineId,
    PITCHER_PATH: row.path,
    PITCHER_CHECKSUM: row.checksum,
    PITCHER_REL_PATH: message?.relPath,
    PITCHER_SIZE: message?.size,
    PITCHER_SOURCE: message?.source,
    PITCHER_ORIGIN: message?.origin,
    PITCHER_PUB_TIME: message?.pubTime,
    PITCHER_ID: message && idOf(message),
  };
  // No variable can hold a NUL.
  return Object.fromEntries(
    Object.entries(details).map(([name, value]) => [name, String(value ?? '').replaceAll('\0', '\uFFFD')]),
  );
}
