export interface Account {
  user: string;
  email: string;
  password: string;
}

/** A real application on loopback, which knows no address but its own. */
export interface App {
  url: string;
  /** Ends the application and removes all its state. */
  stop(): Promise<void>;
}

export const ALICE: Account = { user: "alice", email: "alice@example.com", password: "rabbit-hole-1865" };
export const BOB: Account = { user: "bob", email: "bob@example.com", password: "can-we-fix-it-1999" };
