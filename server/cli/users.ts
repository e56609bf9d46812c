import { naming } from '../../src/core/config/option-table.ts';
import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import { reach } from '../../src/core/config/scope-options.ts';
import { refusal } from '../../src/core/errors.ts';
import { linkMaker } from '../pump/address.ts';
import { dismissReaders } from '../pump/dismissal.ts';
import { type Role, type Terms, Users } from '../pump/users.ts';
import { columns, type Invocation, print } from './invocation.ts';
import { withLedger } from './ledger.ts';

export interface TermFlags {
  readonly allow?: readonly string[];
  readonly reaches?: string;
}

function termsOf({ allow, reaches }: TermFlags): Partial<Terms> {
  return {
    ...(allow && { pullUrls: allow }),
    ...(reaches !== undefined && { reaches: naming('--reaches', () => reach.parse(reaches, [])) }),
  };
}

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

export function add(call: Invocation, name: string, role: Role, flags: TermFlags): Promise<void> {
  return printLink(call, name, (users) => users.add(name, role, termsOf(flags)));
}

export function rotate(call: Invocation, name: string): Promise<void> {
  return printLink(call, name, (users) => users.rotate(name));
}

export function list(call: Invocation): Promise<void> {
  return withLedger(call, (ledger) => {
    const users = new Users(ledger).list();
    print(
      call,
      users,
      columns(
        users.map(({ name, role, reaches, pullUrls }) => [
          name,
          role,
          [...(reaches ? [`reaches=${reaches.join()}`] : []), ...pullUrls].join(' '),
        ]),
      ),
    );
  });
}

export function set(call: Invocation, name: string, flags: TermFlags): Promise<void> {
  return withLedger(call, (ledger) => {
    const users = new Users(ledger);
    users.set(name, termsOf(flags));
    print(call, users.find(name), []);
  });
}

export function forget(call: Invocation, name: string): Promise<void> {
  return withLedger(call, (ledger) => {
    if (!new Users(ledger).find(name)) throw refusal(`there is no user ${name}`, 404);
    dismissReaders(ledger, name);
    print(call, { forgotten: name }, []);
  });
}

export function remove(call: Invocation, name: string): Promise<void> {
  return withLedger(call, (ledger) => {
    new Users(ledger).remove(name);
    dismissReaders(ledger, name);
    print(call, { removed: name }, []);
  });
}
