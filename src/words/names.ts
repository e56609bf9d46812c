/** The last part of a path from any system. */
export function lastName(path: string): string {
  const separator = /^([a-z]:|\\)\\/i.test(path) ? /[/\\]/ : '/';
  return path.split(separator).findLast(Boolean) ?? path;
}

/** Others' text, less the control characters with which `gpj.exe` could pass for `exe.jpg`. */
export function plain(text: string): string {
  return text.replaceAll(/[\p{Cc}\p{Bidi_Control}]/gu, '\uFFFD');
}
