import type { History } from "../history.ts";
import type { Call, Customer, Listing, Report } from "../notes.ts";
import { eventsOf } from "./billing.ts";
import { Books, type Span } from "./books.ts";
import type { Finding } from "./stories.ts";

/** A key is listed while it has an override that was answered without a warning, and leaves nothing once all have ended. */
export function* judgeOverrides(
  customers: Customer[],
  listings: Listing[],
  history: History,
): Generator<Finding> {
  for (const customer of customers) {
    const { key } = customer;
    const books = new Books(customer, history);
    const omission = listings.find(
      ({ startMs: fromMs, endMs: toMs = 0, answer }) =>
        answer?.keys.every((listed) => listed.key !== key) &&
        mustBeListed(customer, books, { fromMs, toMs }, history),
    );
    if (omission)
      yield {
        message: "list-overrides left the key out",
        key,
        atMs: omission.startMs,
        events: eventsOf(customer),
      };
  }

  for (const key of history.leftovers) {
    // The one key that is no customer's is the directory's, which keeps the names of them all.
    const owner = customers.find((customer) => customer.key === key);
    if (!(owner ? [owner] : customers).some(mayHaveLastingOverride))
      yield { message: "an idle key still has storage", key, atMs: 0, events: [] };
  }
}

function mustBeListed(
  { planChanges, topUps }: Customer,
  books: Books,
  span: Span,
  { skewMs }: History,
): boolean {
  const isFiled = ({ answer, endMs = Infinity }: Call<Report>) => endMs < span.fromMs && !answer?.warning;
  const hasPlan = planChanges.some(
    (filed) =>
      isFiled(filed) &&
      // This change, and any that may have taken its place, must each store a plan that lasts.
      planChanges
        .filter((change) => change.startMs <= span.toMs && books.effectOf([change]).toMs >= filed.startMs)
        .every(({ plan, startMs, durationMs }) => plan && startMs + durationMs - 2 * skewMs > span.toMs),
  );
  const filedTopUps = topUps.filter(({ tries }) => tries.some(isFiled));
  return hasPlan || books.leastBalance(span, filedTopUps) > 0;
}

const mayHaveLastingOverride = ({ hasStoredAnchor, planChanges, topUps }: Customer) =>
  hasStoredAnchor ||
  [...planChanges.filter(({ plan }) => plan), ...topUps].some(({ durationMs }) => durationMs === Infinity);
