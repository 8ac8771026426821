import { Random } from "../sim/random.ts";
import { capacityOf, DEFAULT_ORIGIN, ModelOrigin } from "../sim/stage/origin.ts";
import { play } from "../sim/stage/play.ts";
import type { Send } from "../sim/stage/stage.ts";
import { STORMS, type Storm } from "../sim/stage/storms.ts";
import { systemClock } from "../src/clock.ts";
import { formatShare } from "../src/wording.ts";

/** The origin is small, so that a laptop can fill it without getting busy itself. */
const ORIGIN = { ...DEFAULT_ORIGIN, workers: 2 };
export const PAGES_PER_SECOND = capacityOf(ORIGIN);
const STAGING = { capacityPerSecond: PAGES_PER_SECOND, calmMs: 15_000, stormMs: 45_000, recoveryMs: 20_000 };
const PROGRAMME: Storm[] = [{ ...STORMS.surge, newcomerLoad: 0.5 }, STORMS.crawler];
const LINE_EVERY_MS = 5000;

const random = new Random(Date.now());
export const origin = new ModelOrigin(systemClock, random, ORIGIN);

/** Plays one storm after another against the Weir at `url`. The one under way when `signal` aborts is the last. */
export async function stageStorms(url: string, signal: AbortSignal): Promise<void> {
  for (let round = 0; !signal.aborted; round++)
    await narrate(PROGRAMME[round % PROGRAMME.length] as Storm, sendTo(url));
}

const noPages = () => ({ served: 0, turnedAway: 0, slowestMs: 0 });
type Pages = Record<"regulars" | "others", ReturnType<typeof noPages>>;

/** Plays a storm with the calm around it, and prints how the pages of regulars and of all others fare. */
async function narrate(storm: Storm, send: Send): Promise<void> {
  const beginsAtMs = Date.now() + STAGING.calmMs;
  const regulars = new Set<string>();
  let pages: Pages = { regulars: noPages(), others: noPages() };

  const sendAndCount: Send = async (request) => {
    const sentAtMs = Date.now();
    // Only regulars visit before these storms.
    if (sentAtMs < beginsAtMs) regulars.add(request.address);
    const answer = await send(request);
    if (!request.isPage) return answer;
    const counts = pages[regulars.has(request.address) ? "regulars" : "others"];
    counts[answer.status === 200 ? "served" : "turnedAway"]++;
    counts.slowestMs = Math.max(counts.slowestMs, Date.now() - sentAtMs);
    return answer;
  };

  let elapsedMs = 0;
  const lines = setInterval(() => {
    const isStorm = elapsedMs >= STAGING.calmMs && elapsedMs < STAGING.calmMs + STAGING.stormMs;
    console.log(`${isStorm ? "STORM" : "calm "} ${formatPages(pages)}`);
    pages = { regulars: noPages(), others: noPages() };
    elapsedMs += LINE_EVERY_MS;
    if (elapsedMs === STAGING.calmMs) console.log(`\nHere comes ${storm.title}.`);
    if (elapsedMs === STAGING.calmMs + STAGING.stormMs) console.log("\nThe storm is over.");
  }, LINE_EVERY_MS);

  const score = await play(storm, { clock: systemClock, random, send: sendAndCount, staging: STAGING });
  clearInterval(lines);
  const share = formatShare(score.regulars.whole, 1);
  console.log(`\nIn that storm, ${share} of the regulars' pages arrived within a second.\n`);
}

function formatPages({ regulars, others }: Pages): string {
  const pad = (count: number) => String(count).padStart(3);
  const asked = regulars.served + regulars.turnedAway;
  const ofRegulars = `regulars: ${pad(regulars.served)} of ${pad(asked)} pages, slowest ${(regulars.slowestMs / 1000).toFixed(1)} s`;
  if (others.served + others.turnedAway === 0) return ofRegulars;
  return `${ofRegulars} | others: ${pad(others.served)} served, ${pad(others.turnedAway)} turned away`;
}

const sendTo =
  (url: string): Send =>
  async ({ path, address, cookie, isPage }) => {
    const headers = {
      "CF-Connecting-IP": address,
      Accept: isPage ? "text/html" : "*/*",
      ...(cookie && { Cookie: cookie }),
    };
    try {
      const response = await fetch(url + path, { headers });
      await response.arrayBuffer();
      return {
        status: response.status,
        setCookie: response.headers.get("Set-Cookie") ?? undefined,
        retryAfterSeconds: Number(response.headers.get("Retry-After")),
      };
    } catch {
      // Wrangler drops connections while it reloads an edited Worker.
      return { status: 502 };
    }
  };
