import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { SharedUsers } from '../../server/pump/shared-users.ts';
import { Users } from '../../server/pump/users.ts';
import { brokerAt, parseBrokerAddress } from '../../src/core/config/broker-url.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { linkToNode } from '../../src/core/link/nodes.ts';

function node(t) {
  const dir = mkdtempSync(join(tmpdir(), 'pitcher-node-'));
  const ledger = new Ledger(dir);
  t.after(() => {
    ledger.close();
    rmSync(dir, { recursive: true });
  });
  return { users: new Users(ledger), shared: new SharedUsers(ledger) };
}

test('old news brings back neither a removed user nor a rotated secret', (t) => {
  const [one, two] = [node(t), node(t)];
  const secrets = ['ann', 'bob'].map((name) => one.users.add(name, 'source'));
  const old = one.shared.merge();
  two.shared.merge(old);
  assert.ok(two.users.check('ann', secrets[0]));
  two.users.remove('ann');
  const rotated = two.users.rotate('bob');
  one.shared.merge(two.shared.merge(old));
  one.shared.merge(old);
  for (const { users } of [one, two]) {
    assert.deepEqual([users.find('ann'), users.check('bob', secrets[1])], [undefined, undefined]);
    assert.ok(users.check('bob', rotated));
  }
});

test('nodes that each added one name at the same instant agree on it', (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: 1000 });
  const [one, two] = [node(t), node(t)];
  one.users.add('ann', 'source');
  two.users.add('Ann', 'subscriber');
  const news = [one.shared.merge(), two.shared.merge()];
  one.shared.merge(news[1]);
  two.shared.merge(news[0]);
  assert.equal(one.users.rows().length, 1);
  assert.deepEqual(one.users.rows(), two.users.rows());
});

test("another node is reached with the user's login and its own fingerprint, and never on a distant pump's say at loopback", () => {
  const own = brokerAt(parseBrokerAddress(`pitcher://ann:secret@one.invalid:8480/?fp=${'1'.repeat(64)}`));
  const { user, secret, host, tls, fingerprint } = linkToNode(
    own,
    `pitcher://node:none@two.invalid:8480/?fp=${'2'.repeat(64)}`,
  );
  assert.deepEqual(
    [user, secret, host, tls, fingerprint],
    ['ann', 'secret', 'two.invalid', true, '2'.repeat(64)],
  );
  assert.equal(linkToNode(own, 'pitcher://node:none@127.0.0.1:8480/'), undefined);
});
