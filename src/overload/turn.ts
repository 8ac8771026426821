import { isNavigation } from "../http/refusal.ts";
import type { Rank } from "../ranks.ts";
import { isPreflight, type RequestFacts } from "../rules/request.ts";
import type { Forwarding } from "../rules/route.ts";
import { FILE, formOf, PAGE } from "./kinds.ts";
import { passIn, type ShownPass } from "./pass.ts";
import { hashOf, orderOf, placeOf } from "./places.ts";
import type { Watched } from "./watch.ts";

/** What becomes of the route of a request that is turned away. */
export const TURNED_AWAY = { outcome: "reject", status: 503, cause: "the origin is full" } as const;

/** What overload control knows of one request. */
export interface Turn extends Watched {
  route: Forwarding;
  headers: RequestFacts["headers"];
  isNavigation: boolean;
  /** It is taken on trust until it matters, and is dropped if it then proves false. */
  pass: ShownPass | undefined;
  isPassVerified?: boolean;
  hasToken?: boolean;
  /** It is there if the request came behind the cutoff. */
  behind?: { rank: Rank; isTurnedAway: boolean; isShadow: boolean };
}

export interface Position {
  rank: Rank;
  place: number;
  /** What gave the request its rank, unless it is a newcomer. */
  by?: "allow" | "priority" | "heavy" | "token" | "pass" | "preflight";
}

/** A file's pass matters only if the request is screened. Most requests are files, and most days are calm. */
export function turnOf(route: Forwarding, facts: RequestFacts, use?: "screened"): Turn {
  const path = route.url.pathname;
  const navigates = isNavigation(facts);
  const form = formOf(facts.method, path, navigates);
  return {
    route,
    headers: facts.headers,
    path,
    form,
    isNavigation: navigates,
    visitor: hashOf(route.visitor.group),
    isExempt: route.cause !== undefined,
    pass: use || form !== FILE ? passIn(facts.headers.get("Cookie")) : undefined,
  };
}

/**
 * Where a request stands in the line. `heavyOrder` is given for a visitor who asks far more than the others. It is
 * random, since letting all or none of such a visitor's requests through would be too coarse.
 */
export function positionOf(turn: Turn, nowMs: number, heavyOrder?: number): Position {
  const { route, pass, form, visitor } = turn;
  const at = (rank: Rank, by: Position["by"], order = orderOf(visitor, nowMs)) => ({
    rank,
    by,
    place: placeOf(rank, order),
  });
  if (turn.isExempt) return at("first", "allow", 0);
  if (route.priority === "first") return at("first", "priority");
  if (heavyOrder !== undefined) return at("last", "heavy", heavyOrder);
  if (route.priority === "last") return at("last", "priority");
  if (pass) {
    // Whoever has got a page should also get its files, and be able to send its form.
    const isPartOfPage = pass.rank === "regular" && (form === FILE || (turn.isNavigation && form !== PAGE));
    if (pass.rank === "regular" || !turn.hasToken)
      return at(pass.rank, "pass", isPartOfPage ? 0 : pass.sinceMs);
  }
  if (turn.hasToken) return at("regular", "token");
  // A browser sends no cookie with a preflight, so it may be a regular's.
  return route.request && isPreflight(route.request)
    ? at("regular", "preflight", nowMs)
    : at("newcomer", undefined);
}
