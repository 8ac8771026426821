import { groupBy } from "../../group-by.ts";
import { Sample } from "../../overload/sample.ts";
import { repeatableRandom } from "../replay/replayer.ts";
import { describe, type Kind } from "./pages.ts";

/*
 * No address of a spread crawler stands out, so it is found by what it asks for. Pages are asked for by readers, who
 * show themselves to be people, and by strangers, who do not. Strangers who are people after all want what readers want.
 * A crawler wants every history, diff and blame, of which readers want few.
 */

const SAMPLED = 5000;
const HOUR_MS = 3_600_000;
/** Less than this is no crawl, or is one that does no harm. */
const LEAST = { requests: 1000, addresses: 100, shareOfReadersPeak: 0.5 };
/** Fewer than these say too little of what readers want. */
const MIN_READERS_PAGES = 20;
/** A URL or an address with more than this share of strangers' pages is popular or busy, and no part of a spread crawl. */
const MAX_SHARE_OF_ONE = 0.01;
/** What makes a kind crawled. `lift` is how many times more of strangers' pages it is than of readers'. */
const CRAWLED = { minShare: 0.01, minUrls: 20, maxReadersShare: 0.25, minLift: 3, minStrangersToReader: 2 };
const MAX_KINDS = 20;

interface Asked {
  address: string;
  target: string;
  atMs: number;
}
type Page = Asked & { url: string; kinds: Map<string, Kind>; weight: number };

/** A fair sample of some requests for pages. */
export class PageSample {
  count = 0;
  readonly #sample = new Sample<Asked>(SAMPLED, { random: repeatableRandom() });

  add(asked: Asked): void {
    this.count++;
    this.#sample.add(asked);
  }

  /** Each page has the weight of the requests that it stands for. */
  take(): Page[] {
    const weight = Math.max(1, this.count / SAMPLED);
    return this.#sample.take(SAMPLED).map((asked) => {
      const { url, kinds } = describe(asked.target);
      return { ...asked, url, weight, kinds: new Map(kinds.map((kind) => [JSON.stringify(kind), kind])) };
    });
  }
}

/** The kinds of page that a spread crawler walks, if there is one. `lacksReaders` says that the log cannot tell. */
export function findCrawl(ofStrangers: PageSample, ofReaders: PageSample) {
  const readers = ofReaders.take();
  const strangers = spreadOf(ofStrangers.take());
  const isEnough = (pages: Page[]) =>
    requestsOf(pages) >= LEAST.requests &&
    groupBy(pages, ({ address }) => address).size >= LEAST.addresses &&
    peakOf(pages) >= LEAST.shareOfReadersPeak * peakOf(readers);
  if (readers.length < MIN_READERS_PAGES)
    return { kinds: [], lacksReaders: isEnough(strangers.filter(({ kinds }) => kinds.size > 0)) };

  const kinds = new Map<string, Kind>();
  const isCrawled = (page: Page) => [...kinds.keys()].some((id) => page.kinds.has(id));
  const restOf = (pages: Page[]) => pages.filter((page) => !isCrawled(page));
  while (kinds.size < MAX_KINDS) {
    const next = mostCrawled(restOf(strangers), restOf(readers), CRAWLED.minShare * strangers.length);
    if (!next) break;
    kinds.set(next.id, next.kind);
  }
  return { kinds: isEnough(strangers.filter(isCrawled)) ? [...kinds.values()] : [], lacksReaders: false };
}

/** The kind that takes in the most of the crawl for each page of readers' that it takes too. */
function mostCrawled(strangers: Page[], readers: Page[], minPages: number) {
  const readersByKind = byKind(readers);
  const candidates = [...byKind(strangers)].flatMap(([id, pages]) => {
    const read = readersByKind.get(id) ?? [];
    const [share, readersShare] = [pages.length / strangers.length, read.length / readers.length];
    const isCrawled =
      pages.length >= minPages &&
      groupBy(pages, ({ url }) => url).size >= CRAWLED.minUrls &&
      readersShare <= CRAWLED.maxReadersShare &&
      // One page more keeps a kind that readers missed by chance from seeming to be of no use to them.
      share >= (CRAWLED.minLift * (read.length + 1)) / readers.length &&
      requestsOf(pages) >= CRAWLED.minStrangersToReader * requestsOf(read);
    // Among kinds that readers hardly want, the broader wins.
    const merit = share / (readersShare + 0.01);
    return isCrawled ? { id, kind: pages[0]?.kinds.get(id) as Kind, merit } : [];
  });
  return candidates.sort((a, b) => b.merit - a.merit)[0];
}

function byKind(pages: Page[]): Map<string, Page[]> {
  const groups = new Map<string, Page[]>();
  for (const page of pages)
    for (const id of page.kinds.keys()) if (!groups.get(id)?.push(page)) groups.set(id, [page]);
  return groups;
}

/** Leaves busy addresses out. A popular URL is of no kind, but stays among the pages, as it does among readers'. */
function spreadOf(pages: Page[]): Page[] {
  const isRare = ({ length }: Page[]) => length <= MAX_SHARE_OF_ONE * pages.length;
  const ofQuiet = [...groupBy(pages, ({ address }) => address).values()].filter(isRare).flat();
  return [...groupBy(ofQuiet, ({ url }) => url).values()].flatMap((ofUrl) =>
    isRare(ofUrl) ? ofUrl : ofUrl.map((page) => ({ ...page, kinds: new Map() })),
  );
}

const requestsOf = (pages: Page[]) => pages.length * (pages[0]?.weight ?? 0);

/** The requests of the busiest hour. */
const peakOf = (pages: Page[]) =>
  [...groupBy(pages, ({ atMs }) => Math.floor(atMs / HOUR_MS)).values()].reduce(
    (most, ofHour) => Math.max(most, requestsOf(ofHour)),
    0,
  );
