import { distance } from 'fastest-levenshtein';

/** `; did you mean "x"?` for the nearest known word, or nothing if none is near. */
export function suggestion(word: string, known: Iterable<string>): string {
  let nearest: string | undefined;
  let least = Math.min(word.length, Math.max(3, word.length / 3 + 1));
  for (const candidate of known) {
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits < least) [nearest, least] = [candidate, edits];
  }
  return nearest === undefined ? '' : `; did you mean "${nearest}"?`;
}
