import type { Announcement } from '../message/announcement.ts';

/** Applies `filename` keywords, which come from Sundew and treat a name as fields between colons. */
export function sundewName(keywords: readonly string[], name: string, message: Announcement): string {
  const extension = message.extra?.['sundew_extension'];
  const [head = ''] = name.split(':', 1);
  const whole = typeof extension === 'string' ? `${head}:${extension}` : name;
  const fields = whole.split(':');
  const sender = /SENDER=([^:]*)/.exec(whole);

  let result = whole;
  let satnet = '';
  let time = '';
  for (const keyword of keywords) {
    if (keyword === 'WHATFN') result = head;
    else if (keyword === 'HEADFN') result = head.split('_', 2).join('_');
    else if (keyword === 'SENDER') result = sender?.[1] ?? result;
    else if (keyword === 'TIME') time = `:${timeField(fields, message.pubTime)}`;
    else if (keyword.startsWith('SATNET=')) satnet = `:${keyword}`;
    else if (keyword.startsWith('DESTFN=')) result = keyword.slice('DESTFN='.length);
    else {
      // NONE and NONESENDER drop the routing fields.
      if (sender) result = whole.slice(0, sender.index) + (keyword === 'NONESENDER' ? sender[0] : '');
      else if (fields.length >= 6) result = fields.slice(0, fields[4]?.length === 1 ? 6 : 5).join(':');
      result = result.replace(/:$/, '');
    }
  }
  return result + satnet + time;
}

function timeField(fields: readonly string[], pubTime: string): string {
  const last = fields.at(-1) ?? '';
  return /^2\d{13}$/.test(last) ? last : pubTime.replace('T', '').slice(0, 14);
}
