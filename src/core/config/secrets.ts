// A password may hold an unescaped `@` or `/`, so it is taken to run to the last `@`.
const URL_PASSWORD = /(:\/\/[^\s:/]*:)\S*@/g;
// A link that was taken for a path has lost a slash, and one that was quoted may have lost its end.
const LINK_SECRET = /(pitcher:[/\\]+[\w-]+:)[\da-f]{6,}/gi;
const NAMED_SECRET = /((?:token|secret|password|passwd|signature|\bsig|api_?key)=)[^\s&,"]+/gi;

/** The text with URL passwords and token parameters starred out. */
export function hideSecrets(text: string): string {
  return text.replace(URL_PASSWORD, '$1***@').replace(LINK_SECRET, '$1***').replace(NAMED_SECRET, '$1***');
}
