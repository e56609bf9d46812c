import { isPartialName } from '../flow/partial-names.ts';

const USUAL = new RegExp(
  [
    // Downloads and copies under way
    String.raw`\.(tmp|temp|part|partial|filepart|crdownload|download|opdownload)$`,
    String.raw`^\.(nfs[\da-f]{8,}|fuse_hidden|goutputstream-|rsync-partial)`,
    // Editors and office suites
    String.raw`~$|^~\$|^\.~lock\.|^\.#|^#.*#$|^\..*\.sw[a-px]$`,
    // What file managers leave
    String.raw`^\._|^(\.DS_Store|Thumbs\.db|desktop\.ini)$`,
  ].join('|'),
  'i',
);
// rsync adds six random characters, which rules out ordinary words such as `.eslintrc.custom`.
const RSYNC = /^\..+\.(?![a-z]{6}$)[A-Za-z\d]{6}$/;

/** Whether a watch takes this for the name of something unfinished. `inflight` adds the site's own habit. */
export function isTemporaryName(name: string, inflight: string | undefined): boolean {
  if (USUAL.test(name) || RSYNC.test(name) || isPartialName(name)) return true;
  if (inflight === undefined) return false;
  return inflight === '.'
    ? name.startsWith('.')
    : inflight.endsWith('/')
      ? `${name}/` === inflight
      : inflight.startsWith('.') && name.endsWith(inflight);
}
