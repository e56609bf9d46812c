import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { decode, encode, fromV03, toV03 } from '../../src/core/message/codec.ts';

const folder = process.env.WIS2;
if (!folder) {
  throw new Error(
    'set WIS2 to a folder outside this project with the schema and examples of github.com/wmo-im/wis2-notification-message',
  );
}

const SCHEMA = 'wis2-notification-message-bundled.json';
const TOPIC = 'cache/a/wis2/xx-test/data/core';
const WIS = { broker: { kind: 'mqtt' }, exchanges: ['xs'], format: 'wis', topicPrefix: 'v03' };
const textOf = (name) => readFileSync(join(folder, name), 'utf8');
const validate = addFormats(new Ajv({ strict: false })).compile(JSON.parse(textOf(SCHEMA)));
const examples = readdirSync(folder).filter((name) => name.endsWith('.json') && name !== SCHEMA);

function validFeature(message) {
  const feature = JSON.parse(encode(message, WIS).body);
  assert.ok(validate(feature), JSON.stringify([validate.errors, feature]));
  return feature;
}

test('there are examples, and the schema can fail', () => {
  assert.ok(examples.length > 0);
  assert.equal(validate({ ...JSON.parse(textOf(examples[0])), id: 'no UUID' }), false);
});

for (const name of examples) {
  test(`${name} is read, and written again to the same effect`, () => {
    const { links, properties, geometry } = JSON.parse(textOf(name));
    const { href, rel } = links.find((link) => /^(?:canonical|update|deletion)$/.test(link.rel));
    const message = decode({ exchange: 'cache', topic: TOPIC, body: textOf(name) });
    assert.equal(message.baseUrl + message.retrievePath, href);
    assert.equal(message.relPath, `${TOPIC}/${properties.data_id}`);
    assert.equal(message.fileOp?.kind, rel === 'deletion' ? 'remove' : undefined);

    const again = validFeature(fromV03(toV03(message)));
    const gist = ({ integrity, ...others }) => ({ ...others, content: undefined, method: integrity?.method });
    assert.deepEqual([again.links[0].href, again.links[0].rel, again.geometry], [href, rel, geometry]);
    assert.deepEqual(gist(again.properties), gist(properties));
  });
}

test('what we write of our own files is valid', () => {
  const file = {
    pubTime: '20270105T155100.331155',
    baseUrl: 'https://127.0.0.1/',
    relPath: 'é/a b#1',
    size: 1,
  };
  const digest = (method) => ({ identity: { method, value: hash(method, 'x', 'base64') } });
  for (const members of [
    {},
    ...['sha512', 'sha256', 'sha3-224', 'md5'].map(digest),
    { identity: { method: 'cod', value: 'sha512' } },
    { fileOp: { kind: 'remove' }, size: undefined },
    { extra: { linkRel: 'update', metadata_id: 'urn:x', cache: 'false', producer: null } },
    { extra: { datetime: '20270105T120000', geometry: '{"type":"Point","coordinates":[6.1,46.2]}' } },
    {
      extra: {
        datetime: '2027-01-05T00:00:00Z',
        start_datetime: '20270105T000000',
        end_datetime: '20270106T000000',
      },
    },
  ])
    validFeature({ ...file, ...members });
});
