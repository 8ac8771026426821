/** So far ahead that no alarm set from it fires by itself. */
export const START_MS = Date.UTC(2100, 0, 1);

/** What a scenario can do to the Weir that is being recorded. */
export interface Driver {
  /** Stops the clock this long after `START_MS`. */
  at(sinceStartMs: number): Promise<void>;
  /** Calls an operation of the JSON API as an admin. The name "metrics" asks for those. */
  call<Answer>(operation: string, body?: object): Promise<Answer>;
  /** Sends a request through the proxy, and resolves with its status. */
  visit(path: string, address: string): Promise<number>;
  /** Sends a request that the origin never answers, and resolves once it is there. */
  leaveAtOrigin(path: string, address: string): Promise<void>;
}

export type Question = [operation: string, body: object];

/** Inspects each key, and peeks at each of its buckets. */
export const standingsOf = (bucketsByKey: Record<string, object[]>) =>
  Object.entries(bucketsByKey).flatMap(([key, buckets]): Question[] => [
    ["inspect", { key }],
    ...buckets.map((bucket): Question => ["peek", { key, ...bucket }]),
  ]);

/** A history that leaves objects with something stored, and what is asked of them afterwards. */
export interface Scenario {
  name: string;
  vars: object;
  /** The objects whose storage is recorded. */
  binding: "KEYS" | "MONITOR";
  objects: string[];
  /** The runtime is killed as soon as this ends. */
  write(weir: Driver): Promise<void>;
  /** Each round begins with a restart, so that its answers come from storage. */
  rounds: { sinceStartMs: number; questions: Question[] }[];
}
