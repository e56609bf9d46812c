/** Config bundles are the files of this hidden folder, directly below their source's. */
export const BUNDLE_FOLDER = '.pitcher-config';
const BUNDLE_START = `${BUNDLE_FOLDER}/`;
/** They are announced under this prefix, which no reader of data binds. */
export const BUNDLE_TOPIC = 'pitcher.config';

/** The topic prefix of a file. `relPath` is as at a pump. */
export function prefixFor(relPath: string, usual: string): string {
  return relPath.startsWith(BUNDLE_START, relPath.indexOf('/') + 1) ? BUNDLE_TOPIC : usual;
}
