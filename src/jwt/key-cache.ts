import type { Host } from "../limiter/host.ts";
import { Waiters } from "../limiter/waiters.ts";
import { FETCH_TIMEOUT_MS, fetchKeys, type Keys } from "./fetch-keys.ts";

const MAX_AGE_MS = 5 * 60_000;
/** Anybody can invent a key's id, so this much time passes between the end of one fetch and the start of the next. */
const COOLDOWN_MS = 3000;
/** A fetch that is this old will never end, since the runtime has dropped the request that owned it. */
const ABANDONED_AFTER_MS = FETCH_TIMEOUT_MS + 500;

/** One isolate's copy of a key server's keys. It keeps the last ones that it got for as long as the server is down. */
export class KeyCache {
  readonly #url: string;
  readonly #host: Host;
  #keys: Keys | undefined;
  #fetchedAtMs = -Infinity;
  #isConfirmed = false;
  /** When the latest fetch ended or, while it runs, when it will be given up. */
  #fetchEndsAtMs = -Infinity;
  /** This is set while a fetch runs. */
  #waiters: Waiters | undefined;

  constructor(url: string, host: Host) {
    this.#url = url;
    this.#host = host;
  }

  /** Returns the keys at hand. If they are old, it fetches new ones for later requests. */
  known(): Keys | undefined {
    if (this.#host.now() - this.#fetchedAtMs >= MAX_AGE_MS) this.#fetchUnlessRecent();
    return this.#keys;
  }

  /** Returns the newest keys that the cooldown allows. They are confirmed if the latest fetch succeeded. */
  async newest(): Promise<{ keys?: Keys; isConfirmed: boolean }> {
    this.#fetchUnlessRecent();
    const leftMs = this.#fetchEndsAtMs - this.#host.now();
    if (leftMs > 0) await this.#waiters?.wait(leftMs);
    return { keys: this.#keys, isConfirmed: this.#isConfirmed };
  }

  #fetchUnlessRecent(): void {
    if (this.#host.now() >= this.#fetchEndsAtMs + COOLDOWN_MS) this.#host.waitUntil(this.#fetch());
  }

  async #fetch(): Promise<void> {
    const waiters = new Waiters(this.#host);
    this.#waiters = waiters;
    this.#isConfirmed = false;
    this.#fetchEndsAtMs = this.#host.now() + ABANDONED_AFTER_MS;
    try {
      this.#keys = await fetchKeys(this.#url, this.#host);
      this.#fetchedAtMs = this.#host.now();
      this.#isConfirmed = true;
    } catch (error) {
      this.#host.logOutage("key-server-failed", error, { hasKeys: this.#keys !== undefined });
    }
    this.#waiters = undefined;
    this.#fetchEndsAtMs = this.#host.now();
    waiters.wakeAll();
  }
}
