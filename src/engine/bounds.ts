import { MAX_CLIENTS_PER_KEY, MAX_POLICIES_PER_KEY } from "../bounds.ts";
import { NO_CLIENT } from "./bucket.ts";

/** Something that takes up room in a key. */
export interface Occupant {
  policy: string;
  client: string;
}

/** Weir's own policies have a colon in their name, and a block on all policies has a star. Neither counts. */
const isUsersOwn = (policy: string) => !/[:*]/.test(policy);

/** Says which bound a key would pass by holding all of these, if any. */
export function boundPassedBy(occupants: Occupant[]): string | undefined {
  const policies = new Set(occupants.map(({ policy }) => policy));
  if ([...policies].filter(isUsersOwn).length > MAX_POLICIES_PER_KEY)
    return `policy: a key holds at most ${MAX_POLICIES_PER_KEY} policies`;
  const clients = new Set(occupants.map(({ client }) => client));
  clients.delete(NO_CLIENT);
  if (clients.size > MAX_CLIENTS_PER_KEY)
    return `client: a key holds at most ${MAX_CLIENTS_PER_KEY} clients with usage`;
  return undefined;
}
