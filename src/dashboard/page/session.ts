import { createContext, useContext } from "hono/jsx/dom";
import type { Client } from "../../client/client.ts";
import type { Action } from "./actions/action.ts";
import type { Config, Stats } from "./answers.ts";

/** What every panel may need. */
export interface Session {
  weir: Client;
  config: Config;
  /** The last few minutes, with the bans and the brake. It is absent at first, and while the monitor is off. */
  recent?: Stats;
  isReadOnly: boolean;
  /** Asks to confirm a change. If there are several, the dialog offers a choice and starts with the first. */
  propose(...choices: Action[]): void;
  /** Opens exactly this key. */
  lookUp(key: string): void;
}

export const SessionContext = createContext<Session | undefined>(undefined);
export const useSession = () => useContext(SessionContext) as Session;
