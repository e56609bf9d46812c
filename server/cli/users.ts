import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import { linkMaker } from '../pump/address.ts';
import { type Role, Users } from '../pump/users.ts';
import { columns, type Invocation, print } from './invocation.ts';
import { withLedger } from './ledger.ts';

function printLink(call: Invocation, name: string, newSecret: (users: Users) => string): Promise<void> {
  const config = loadPumpConfig(call.home.configDir, call.home.stateDir);
  return withLedger(call, async (ledger) => {
    const makeLink = await linkMaker(config, ledger);
    const users = new Users(ledger);
    const secret = newSecret(users);
    const link = makeLink(users.find(name)?.name ?? name, secret);
    print(call, { name, link }, [link]);
  });
}

export function add(call: Invocation, name: string, role: Role, pullUrls: readonly string[]): Promise<void> {
  return printLink(call, name, (users) => users.add(name, role, pullUrls));
}

export function rotate(call: Invocation, name: string): Promise<void> {
  return printLink(call, name, (users) => users.rotate(name));
}

export function list(call: Invocation): Promise<void> {
  return withLedger(call, (ledger) => {
    const users = new Users(ledger).list();
    print(call, users, columns(users.map(({ name, role, pullUrls }) => [name, role, pullUrls.join(' ')])));
  });
}

export function allow(call: Invocation, name: string, pullUrls: readonly string[]): Promise<void> {
  return withLedger(call, (ledger) => {
    const users = new Users(ledger);
    users.allowPulls(name, pullUrls);
    print(call, users.find(name), []);
  });
}

export function remove(call: Invocation, name: string): Promise<void> {
  return withLedger(call, (ledger) => {
    new Users(ledger).remove(name);
    print(call, { removed: name }, []);
  });
}
