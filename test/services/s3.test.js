import assert from 'node:assert/strict';
import { test } from 'node:test';
import aws4 from 'aws4';
import { S3_WRITER, startCeph } from '../support/ceph.js';
import { Site, write } from '../support/pitcher.js';
import { pollConformance } from '../support/poll-conformance.js';
import { transportConformance } from '../support/transport-conformance.js';
import { transportFor, withEnvironment } from '../support/transports.js';

const suite = { after: (action) => endings.unshift(action) };
const endings = [];
test.after(async () => {
  for (const ending of endings) await ending();
});
const { endpoint } = await startCeph(suite, new Site(suite).dir);
// With this set, no request can go to Amazon.
process.env.AWS_ENDPOINT_URL_S3 = endpoint;

async function ask(method, path, body) {
  const url = new URL(endpoint + path);
  const request = {
    service: 's3',
    region: 'us-east-1',
    method,
    host: url.host,
    path: url.pathname + url.search,
    body,
  };
  const answer = await fetch(url, { method, body, headers: aws4.sign(request, S3_WRITER).headers });
  assert.ok(answer.ok, `${method} ${path}: ${answer.status}`);
  return Buffer.from(await answer.arrayBuffer());
}

async function newBucket(name) {
  await ask('PUT', `/${name}`);
  const pathOf = (key) =>
    `/${name}/${key
      .split('/')
      .map((part) =>
        encodeURIComponent(part).replace(
          /[*']/g,
          (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
        ),
      )
      .join('/')}`;
  return {
    login: `s3://${S3_WRITER.accessKeyId}:${S3_WRITER.secretAccessKey}@${name} s3_endpoint=${endpoint}`,
    write: (key, bytes) => ask('PUT', pathOf(key), Buffer.from(bytes)),
    read: (key) => ask('GET', pathOf(key)),
    async namesIn(folder) {
      const page = String(await ask('GET', `/${name}?prefix=${folder}/`));
      return [...page.matchAll(/<Key>(.*?)<\/Key>/g)]
        .map(([, key]) => key.slice(folder.length + 1).replace('&amp;', '&'))
        .sort();
    },
  };
}

transportConformance('s3', async (t) => {
  const backDoor = await newBucket('files');
  const logins = [backDoor.login, `s3://STRANGER:wrong@files s3_endpoint=${endpoint}`];
  const transport = transportFor(t, new Site(t), 's3://files', logins);
  return { transport, baseUrl: 's3://files', backDoor, readOnlyUrl: 's3://STRANGER@files' };
});

test('an upload that broke off leaves no parts behind', async () => {
  assert.doesNotMatch(String(await ask('GET', '/files?uploads=')), /<Upload>/);
});

test("the environment's keys go only to a bucket that the user named", async (t) => {
  await (await newBucket('private')).write('a', 'text');
  withEnvironment(t, {
    AWS_ACCESS_KEY_ID: S3_WRITER.accessKeyId,
    AWS_SECRET_ACCESS_KEY: S3_WRITER.secretAccessKey,
  });
  const read = (logins) =>
    transportFor(t, new Site(t), 's3://private', logins).read({
      baseUrl: 's3://private',
      relPath: 'a',
      size: 4,
    });
  await assert.rejects(read([]), /403 AccessDenied/);
  assert.equal(String(await read(['s3://private'])), 'text');
});

pollConformance('S3', async () => {
  const bucket = await newBucket('polled');
  return {
    lines: ['pollUrl s3://polled', 'path data'],
    credentials: [bucket.login],
    put: (relPath, text) => bucket.write(`data/${relPath}`, text),
  };
});

test('a sender puts a watched folder below a prefix', async (t) => {
  const site = new Site(t);
  const bucket = await newBucket('sent');
  const home = site.home('sender');
  write(site.path('outbox/sub/a b'), 'text');
  home.config('credentials', bucket.login);
  home.config('sender/out', `path ${site.path('outbox')}`, 'sendTo s3://sent/prefix', 'fileAgeMin 0.1');
  await (await home.start('foreground', 'sender/out')).logged(/delivered/);
  assert.equal(String(await bucket.read('prefix/sub/a b')), 'text');
});
