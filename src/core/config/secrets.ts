// A password may hold an unescaped `@` or `/`, so it is taken to run to the last `@`.
const URL_PASSWORD = /(:\/\/[^\s:/]*:)\S*@/g;
const NAMED_SECRET = /((?:token|secret|password|passwd|signature|\bsig|api_?key)=)[^\s&,"]+/gi;

/** The text with URL passwords and token parameters starred out. */
export function hideSecrets(text: string): string {
  return text.replace(URL_PASSWORD, '$1***@').replace(NAMED_SECRET, '$1***');
}
