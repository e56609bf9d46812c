import { limitOptions } from '../../src/core/config/neighbour-line.ts';
import { naming } from '../../src/core/config/option-table.ts';
import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import { reach } from '../../src/core/config/scope-options.ts';
import { describe, refusal } from '../../src/core/errors.ts';
import { linkMaker } from '../pump/address.ts';
import { BrokerLogins } from '../pump/broker-logins.ts';
import { dismissReaders } from '../pump/dismissal.ts';
import { type Role, type Terms, type User, Users } from '../pump/users.ts';
import { columns, type Invocation, print } from './invocation.ts';
import { withLedger } from './ledger.ts';

const LIMIT_FLAGS = [
  ['fileSizeMax', '--file-size-max'],
  ['byteRateMax', '--byte-rate-max'],
  ['quota', '--quota'],
] as const;

export interface TermFlags {
  readonly allow?: readonly string[];
  readonly reaches?: string;
  readonly fileSizeMax?: string;
  readonly byteRateMax?: string;
  readonly quota?: string;
}

function termsOf({ allow, reaches, ...flags }: TermFlags): Partial<Terms> {
  const limits = LIMIT_FLAGS.flatMap(([name, flag]) => {
    const text = flags[name];
    return text === undefined
      ? []
      : [[name, naming(flag, () => limitOptions[name].type.parse(text, undefined))] as const];
  });
  return {
    ...Object.fromEntries(limits),
    ...(allow && { pullUrls: allow }),
    ...(reaches !== undefined && { reaches: naming('--reaches', () => reach.parse(reaches, [])) }),
  };
}

function termsText(user: User): string {
  const limits = LIMIT_FLAGS.flatMap(([name]) =>
    user[name] === undefined ? [] : `${name}=${user[name] || 'none'}`,
  );
  return [...(user.reaches ? [`reaches=${user.reaches.join()}`] : []), ...limits, ...user.pullUrls].join(' ');
}

/** `undo` is for when the broker will not have the user, and says what the operator is left with. */
function printLink(
  call: Invocation,
  name: string,
  newSecret: (users: Users) => string,
  undo: (users: Users) => string,
): Promise<void> {
  const config = loadPumpConfig(call.home.configDir, call.home.stateDir);
  return withLedger(call, async (ledger) => {
    const makeLink = await linkMaker(config, ledger);
    const users = new Users(ledger);
    const secret = newSecret(users);
    const user = users.named(name);
    await BrokerLogins.of(config)
      ?.put(user, secret)
      .catch((error) => Promise.reject(refusal(`${describe(error)}. ${undo(users)}`)));
    const link = makeLink(user.name, secret);
    print(call, { name, link }, [link]);
  });
}

export function add(call: Invocation, name: string, role: Role, flags: TermFlags): Promise<void> {
  const undo = (users: Users): string => {
    users.remove(name);
    return 'The user was not added';
  };
  return printLink(call, name, (users) => users.add(name, role, termsOf(flags)), undo);
}

export function rotate(call: Invocation, name: string): Promise<void> {
  const left = 'The old link has ended, but its secret may still work on the broker: run this again';
  return printLink(
    call,
    name,
    (users) => users.rotate(name),
    () => left,
  );
}

export function list(call: Invocation): Promise<void> {
  return withLedger(call, (ledger) => {
    const users = new Users(ledger).list();
    print(call, users, columns(users.map((user) => [user.name, user.role, termsText(user)])));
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
    dismissReaders(ledger, new Users(ledger).named(name).name);
    print(call, { forgotten: name }, []);
  });
}

export function remove(call: Invocation, name: string): Promise<void> {
  return withLedger(call, async (ledger) => {
    const users = new Users(ledger);
    const user = users.named(name);
    // The link ends first, whatever the broker does. The user stays listed until both are done.
    users.rotate(name);
    await Promise.try(() =>
      BrokerLogins.of(loadPumpConfig(call.home.configDir, call.home.stateDir))?.remove(user.name),
    ).catch((error) => {
      throw refusal(
        `${describe(error)}. The link has ended, but its secret may still work on the broker: run this again`,
      );
    });
    users.remove(name);
    dismissReaders(ledger, name);
    print(call, { removed: name }, []);
  });
}
