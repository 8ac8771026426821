import type { Method, OPERATIONS } from "../../operations/table.ts";

export type FieldName = { [M in Method]: keyof (typeof OPERATIONS)[M]["request"]["entries"] }[Method];

/**
 * What each field is for. The schemas say only what it accepts, and more words there would be bundled into every
 * Worker. A field that is added to a request does not compile until it is here too.
 */
export const MEANINGS: Record<FieldName, string> = {
  address: "whom to turn away, or let back in",
  anchor: "the key's billing day",
  asn: "the visitor's network",
  at: "a time within the windows to list; by default, now",
  body: "the request's body",
  change: "the fields to lay over the change in force, such as limit=500, shadow=true or shadow=null",
  checks: "one argument for each check, such as policy=api,key=user:42",
  client: "whose bucket, under a per-client rate",
  cost: "the permits",
  country: "the visitor's country, such as DE",
  cursor: "where the last page ended",
  duration: "how long",
  headers: 'a header, such as "Cookie: theme=dark". It may be repeated',
  id: "names this call, so that it can be repeated or referred to",
  ifAbsent: "change nothing if a rate is already stored",
  ip: "the visitor",
  key: "who is counted",
  maxWaitMs: "the longest wait to accept, in milliseconds unless it has a unit",
  method: "the request's method",
  only: "lift only this",
  parallel: "ask all the keys in one round trip",
  permits: "how many to add",
  plan: "the key's plan",
  policy: "which policy",
  rate: "the new rate",
  reset: "forget the usage so far",
  suggest: "also list the keys that may be meant",
  unlessRepeated: "change nothing if another call has repeated the id",
  url: "the request's target",
  verifiedBot: "Cloudflare knows the visitor as a good bot",
};
