const logins = new Map<string, string>();

/** Lines as in credentials.conf, and ahead of its own, that this process holds in memory. Newest first. */
export function suppliedLogins(): string[] {
  return [...logins.values()].reverse();
}

/** For an app that keeps its secrets in the system's key store. It replaces any login under `label`. */
export function supplyLogin(label: string, login: string): void {
  logins.delete(label);
  logins.set(label, login);
}
