/** The path of a URL, as written. `URL` would escape it and resolve its dots, and is slower. */
export function urlPath(url: string): string {
  return url.replace(/^[^:/]*:(?:\/\/[^/]*)?/, '');
}
