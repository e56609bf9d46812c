const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const DAY_MS = 86_400_000;
const CLOCK = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::\d\d)? ?(?<half>[AP]M)?`;
const FORMS = [
  String.raw`(?<year>\d{4})-(?<month>\d\d|[a-z]{3})-(?<day>\d\d)[ T]+${CLOCK}`,
  String.raw`(?<day>\d\d)-(?<month>[a-z]{3})-(?<year>\d{4}) +${CLOCK}`,
  String.raw`(?<month>\d\d?)[-/](?<day>\d\d?)[-/](?<year>\d\d|\d{4}) +${CLOCK}`,
  String.raw`(?<month>[a-z]{3}) +(?<day>\d\d?) +(?:${CLOCK}|(?<year>\d{4}))`,
].map((form) => new RegExp(`^${form}$`, 'i'));

/** Reads the times that web and FTP servers write in listings, to the minute. */
export class ListingClock {
  readonly #zone: Intl.DateTimeFormat | undefined;
  readonly #now: number;
  readonly #known = new Map<string, number | undefined>();

  constructor(timeZone = 'UTC', now = Date.now()) {
    this.#zone =
      timeZone === 'UTC'
        ? undefined
        : new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
    this.#now = now;
  }

  /** In milliseconds; nothing if the text is in no known form. */
  read(text: string): number | undefined {
    if (!this.#known.has(text)) this.#known.set(text, this.#parse(text));
    return this.#known.get(text);
  }

  #parse(text: string): number | undefined {
    const parts = FORMS.map((form) => form.exec(text)).find(Boolean)?.groups;
    if (!parts) return undefined;
    const { year, month = '', day, hour = '0', minute = '0', half } = parts;
    const monthIndex = (Number(month) || MONTHS.indexOf(month.toLowerCase()) + 1) - 1;
    if (monthIndex < 0 || monthIndex > 11) return undefined;
    const hours = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hour);
    const inYear = (number: number): number =>
      this.#fromLocal(Date.UTC(number, monthIndex, Number(day), hours, Number(minute)));
    if (year !== undefined) return inYear(Number(year) + (year.length > 2 ? 0 : year < '70' ? 2000 : 1900));
    // `ls` leaves the year out of the last six months.
    const thisYear = new Date(this.#now).getUTCFullYear();
    return [1, 0, -1].map((step) => inYear(thisYear + step)).find((time) => time < this.#now + 2 * DAY_MS);
  }

  #fromLocal(local: number): number {
    return local - this.#offsetAt(local - this.#offsetAt(local));
  }

  #offsetAt(time: number): number {
    const [, sign, hours = 0, minutes = 0] =
      /GMT([+-])(\d\d):(\d\d)/.exec(this.#zone?.format(time) ?? '') ?? [];
    return (sign === '-' ? -60_000 : 60_000) * (Number(hours) * 60 + Number(minutes));
  }
}
