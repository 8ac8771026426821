import type { Page } from "../algorithms/grant-log.ts";
import type { Bucket } from "../engine/bucket.ts";
import type { Rows } from "../engine/rows.ts";

const PREFIX = "page/";

const LOG_NAMES = ["log", "queue", "vacancies"] as const;

/** The sealed pages of one count: those of its meter's log, its queue and its vacancies. */
type Sealed = Record<(typeof LOG_NAMES)[number], readonly Page[]>;

const NONE: readonly Page[] = [];
const NO_PAGES: Sealed = { log: NONE, queue: NONE, vacancies: NONE };

function sealedByUid(buckets: Bucket[]): Map<number, Sealed> {
  const counts = buckets.flatMap((bucket) => [bucket, ...bucket.former]);
  return new Map(
    counts.map(({ uid, usage: { meter, queue, vacancies } }) => [
      uid,
      { log: meter.log?.sealed ?? NONE, queue: queue.sealed, vacancies: vacancies.sealed },
    ]),
  );
}

const prefixOf = (uid: number, log: keyof Sealed) => `${PREFIX}${uid}/${log}/`;
/** The name is padded, so that storage lists pages in time order. */
const nameOf = (page: Page) => String(page[0]?.[0]).padStart(16, "0");

/** Stores each sealed page of a grant log as a row of its own, written only when the page changes. */
export class Pages {
  readonly #rows: Rows;
  /** What storage holds, by client and then by uid. */
  readonly #stored = new Map<string, Map<number, Sealed>>();

  constructor(rows: Rows) {
    this.#rows = rows;
  }

  read(uid: number, log: keyof Sealed): Page[] {
    return Array.from(this.#rows.list<Page>({ prefix: prefixOf(uid, log) }), ([, page]) => page);
  }

  /** Notes that storage holds exactly these buckets' pages for the client. */
  note(client: string, buckets: Bucket[]): void {
    if (buckets.length === 0) this.#stored.delete(client);
    else this.#stored.set(client, sealedByUid(buckets));
  }

  /** Makes storage hold exactly these buckets' pages for the client. */
  write(client: string, buckets: Bucket[]): void {
    const before = this.#stored.get(client) ?? new Map<number, Sealed>();
    this.note(client, buckets);
    const after = this.#stored.get(client) ?? new Map<number, Sealed>();
    for (const uid of new Set([...before.keys(), ...after.keys()])) {
      for (const log of LOG_NAMES) {
        this.#replace(
          prefixOf(uid, log),
          (before.get(uid) ?? NO_PAGES)[log],
          (after.get(uid) ?? NO_PAGES)[log],
        );
      }
    }
  }

  /** Pages are immutable, so the same page is the same object. */
  #replace(prefix: string, before: readonly Page[], after: readonly Page[]): void {
    if (before === after || before.length + after.length === 0) return;
    const outdated = new Set(before);
    const added = after.filter((page) => !outdated.delete(page));
    const addedNames = new Set(added.map(nameOf));
    for (const page of outdated) if (!addedNames.has(nameOf(page))) this.#rows.delete(prefix + nameOf(page));
    for (const page of added) this.#rows.put(prefix + nameOf(page), page);
  }
}
