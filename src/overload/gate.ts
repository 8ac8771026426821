import type { OverloadSettings } from "../config/overload.ts";
import { BoundedMap } from "../limiter/bounded-map.ts";
import type { Host } from "../limiter/host.ts";
import { RANKS } from "../ranks.ts";
import type { RequestFacts } from "../rules/request.ts";
import type { Forwarding } from "../rules/route.ts";
import { tokensOf } from "../rules/tokens.ts";
import { FILE, kindOf, PAGE, workOf } from "./kinds.ts";
import { type Pass, Passes, type ShownPass } from "./pass.ts";
import { hashOf, orderOf, placeOf } from "./places.ts";
import type { Cutoff, LoadNews, LoadReport } from "./protocol.ts";
import { Sample } from "./sample.ts";
import { type Position, positionOf, type Turn, turnOf } from "./turn.ts";
import { type Call, Watch } from "./watch.ts";

const [SAMPLED_OF_RANK, SAMPLED_ON_CALM_DAYS] = [32, 4];
/** Most of a regular's requests cost no signature, as a pass is renewed only once it is this old. */
const RENEW_AFTER_MS = 60_000;
const [CACHED_URLS, CACHED_FOR_MS] = [1024, 60_000];
/** An origin that has no room answers with one of these, or its gateway or Cloudflare does so for it. */
const SHEDDING = [502, 503, 504, 520, 521, 522, 524];
const [MIN_RETRY_SECONDS, MAX_RETRY_SECONDS] = [3, 20];

/** A sampled request. `trusted` is there if its place comes from a pass that has not been verified. */
interface Asked {
  place: number;
  visitor: number;
  trusted?: { pass: ShownPass; group: string };
}

const isHtml = (answer?: Response) => /^text\/html/i.test(answer?.headers.get("Content-Type") ?? "");

/** Overload control in one isolate. It obeys the monitor's cutoff, hands out passes, and gathers the next report. */
export class Gate {
  readonly watch: Watch;
  /** It is there while the origin is full. */
  cutoff: Cutoff | undefined;
  readonly #host: Host;
  readonly #settings: OverloadSettings;
  readonly #demand;
  /** When Cloudflare's cache last answered for each of some URLs, by their hashes. */
  readonly #cachedAtMs = new BoundedMap<number, number>(CACHED_URLS);
  #heavy = new Set<number>();
  #signer: { secret: string; passes: Passes } | undefined;

  constructor(host: Host, settings: OverloadSettings) {
    this.#host = host;
    this.#settings = settings;
    this.watch = new Watch(host);
    this.#demand = new Map(
      RANKS.map((rank) => [rank, { work: 0, sample: new Sample<Asked>(SAMPLED_OF_RANK, host) }]),
    );
  }

  /** Decides whether a request is turned away, and changes nothing. With no cutoff, `turnOf` is all that it takes. */
  async screen(route: Forwarding, facts: RequestFacts): Promise<Turn> {
    const turn = turnOf(route, facts, "screened");
    const { request } = route;
    const tokens = request?.verifyToken ? await tokensOf(request).catch(() => []) : [];
    turn.hasToken = tokens.some(({ claims }) => claims);
    this.#verifiedPassOf(turn);
    const { place = Infinity, onlyKind } = this.cutoff ?? {};
    const { rank, place: itsPlace } = this.#positionOf(turn);
    if (itsPlace < place || turn.isExempt || (onlyKind && onlyKind !== kindOf(turn.form, turn.path)))
      return turn;
    const isShadow = this.#settings.shadow;
    turn.behind = { rank, isShadow, isTurnedAway: !isShadow && !this.#isCached(turn) };
    return turn;
  }

  /** What `explain` says of a request. */
  async preview(route: Forwarding, facts: RequestFacts): Promise<Position & Pick<Turn, "behind">> {
    const turn = await this.screen(route, facts);
    return { ...this.#positionOf(turn), behind: turn.behind };
  }

  /** Counts a request that wanted the origin, whether it went there or was turned away. */
  count(turn: Turn): void {
    const work = workOf(turn.form);
    // On a calm day files are left out, as their passes were not read.
    if ((work < 1 && (!this.cutoff || this.#host.random() >= work)) || this.#isCached(turn)) return;
    const { rank, place, by } = this.#positionOf(turn);
    const { pass, visitor, route } = turn;
    const trusted =
      by === "pass" && pass && !turn.isPassVerified ? { pass, group: route.visitor.group } : undefined;
    const ofRank = this.#demand.get(rank);
    ofRank?.sample.add({ place, visitor, trusted });
    if (ofRank) ofRank.work++;
  }

  /** Ends a call that the watch began. It has no status if the origin gave no answer. */
  end({ route }: Turn, call: Call, { status, isCached }: { status?: number; isCached?: boolean }): void {
    this.watch.end(
      call,
      isCached ? "none" : status === undefined || SHEDDING.includes(status) ? "failed" : "answered",
    );
    // A URL that Cloudflare's cache answers needs no guard.
    if (isCached) this.#cachedAtMs.set(hashOf(route.url.href), this.#host.now());
    else if (this.#cachedAtMs.size > 0) this.#cachedAtMs.delete(hashOf(route.url.href));
  }

  /** Those who have waited long come back less often, as each try is a billed request. Jitter spreads them out. */
  retryAfterSeconds({ pass, behind }: Turn): number {
    if (pass?.rank === "regular" && behind?.rank === "regular") return 1 + Math.round(this.#host.random());
    const waitedSeconds = pass?.rank === "waiting" ? (this.#host.now() - pass.sinceMs) / 1000 : 0;
    const seconds = Math.min(MAX_RETRY_SECONDS, Math.max(MIN_RETRY_SECONDS, waitedSeconds / 5));
    return Math.round(seconds * (0.5 + this.#host.random()));
  }

  /** The pass that is due with this answer, as the value of Set-Cookie. There is no answer if the origin gave none. */
  cookieFor(turn: Turn, answer: Response | undefined): string | undefined {
    if (turn.form === FILE || !this.#signer) return undefined;
    const nowMs = this.#host.now();
    if (turn.pass?.rank === "regular" && Math.abs(nowMs - turn.pass.issuedAtMs) < RENEW_AFTER_MS)
      return undefined;
    const held = this.#verifiedPassOf(turn);
    // A page from the cache is no way in. Its reader keeps a place, as if they had been turned away.
    const isWaiting = held?.rank !== "regular" && turn.behind && !turn.behind.isShadow;
    if (!held && !isWaiting && !turn.isNavigation && !isHtml(answer)) return undefined;
    // A browser keeps its pass back from another site's form, and a new one would take its place.
    if (!held && turn.form !== PAGE && turn.headers.get("Sec-Fetch-Site") === "cross-site") return undefined;
    const rank: Pass["rank"] = isWaiting ? "waiting" : "regular";
    const { visitor, url } = turn.route;
    const pass = { rank, sinceMs: held?.rank === rank ? held.sinceMs : nowMs };
    return this.#signer.passes.cookieFor(pass, visitor.group, nowMs, url.protocol === "https:");
  }

  /** With no news, as when the monitor fails, the cutoff lapses. Weir's own trouble must never close a site. */
  hear(news: LoadNews | undefined): void {
    this.cutoff = news?.cutoff;
    if (this.cutoff || this.#heavy.size > 0) this.#heavy = new Set(this.cutoff?.heavy);
    if (!news) return;
    const { secret } = news;
    if (secret !== this.#signer?.secret) this.#signer = { secret, passes: new Passes(secret) };
    this.watch.hear(news);
  }

  report(): LoadReport {
    const nowMs = this.#host.now();
    const mostSamples = this.cutoff || this.watch.hasDoubts ? SAMPLED_OF_RANK : SAMPLED_ON_CALM_DAYS;
    const demand = [...this.#demand.values()].map((ofRank) => {
      const samples = ofRank.sample.take(mostSamples).map(({ place, visitor, trusted }): [number, number] => {
        // The first cutoff is made from this report, and a crawler with a borrowed pass must not pass for regulars.
        const isFalse = trusted && this.#signer?.passes.verify(trusted.pass, trusted.group, nowMs) === false;
        return [isFalse ? placeOf("newcomer", orderOf(visitor, nowMs)) : place, visitor];
      });
      const { work } = ofRank;
      ofRank.work = 0;
      return { work, samples };
    });
    return {
      settings: this.#settings,
      ...this.watch.report(this.cutoff !== undefined),
      demand: demand.filter(({ work }) => work > 0),
    };
  }

  #positionOf(turn: Turn): Position {
    const heavyOrder = this.#heavy.has(turn.visitor) ? this.#host.random() * 2 ** 32 : undefined;
    return positionOf(turn, this.#host.now(), heavyOrder);
  }

  #verifiedPassOf(turn: Turn): Pass | undefined {
    if (turn.pass && !turn.isPassVerified)
      turn.isPassVerified = this.#signer?.passes.verify(
        turn.pass,
        turn.route.visitor.group,
        this.#host.now(),
      );
    if (!turn.isPassVerified) turn.pass = undefined;
    return turn.pass;
  }

  #isCached({ route }: Turn): boolean {
    if (this.#cachedAtMs.size === 0) return false;
    return this.#host.now() < (this.#cachedAtMs.get(hashOf(route.url.href)) ?? -Infinity) + CACHED_FOR_MS;
  }
}
