import { log } from "../log.ts";
import { post, WEBHOOK_TIMEOUT_MS } from "./webhook.ts";

const FORMAT_VERSION = 1;
const RECORD = "outbox";
/** The wait after each failed attempt. When one more has failed, the message is given up. */
const RETRY_DELAYS_MS = [2000, 10_000, 60_000, 300_000];
/** A webhook may ask for a longer wait, up to this. */
const MAX_RETRY_AFTER_MS = 60 * 60_000;
/** A webhook that is down must not be met by hours of old news when it is back. */
const MAX_MESSAGES = 12;

interface Message {
  text: string;
  attempts: number;
  dueAtMs: number;
}

/** The messages that the webhook has yet to accept. They go in order, so "back" never comes before "failing". */
export class Outbox {
  readonly #kv: SyncKvStorage;
  readonly #url: URL | undefined;
  #messages: Message[];

  /** With no `url`, nothing is kept or sent. */
  constructor(kv: SyncKvStorage, url: URL | undefined) {
    this.#kv = kv;
    this.#url = url;
    const stored = kv.get<{ version: number; messages: Message[] }>(RECORD);
    this.#messages = url && stored?.version === FORMAT_VERSION ? stored.messages : [];
    if (stored && !url) this.#save();
  }

  get dueAtMs(): number {
    return this.#messages[0]?.dueAtMs ?? Infinity;
  }

  add(text: string, nowMs: number): void {
    if (!this.#url) return;
    this.#messages = [...this.#messages, { text, attempts: 0, dueAtMs: nowMs }].slice(-MAX_MESSAGES);
    this.#save();
  }

  /** Sends what is due, and stops at the first message that must be tried again. */
  async deliver(): Promise<void> {
    while (this.#url && this.#messages[0] && this.dueAtMs <= Date.now())
      await this.#attempt(this.#url, this.#messages[0]);
  }

  async #attempt(url: URL, message: Message): Promise<void> {
    const retryDelayMs = RETRY_DELAYS_MS[message.attempts++];
    // The attempt is stored first, so that a restart in the middle of it counts as a failure.
    message.dueAtMs = Date.now() + WEBHOOK_TIMEOUT_MS;
    this.#save();

    const { cause, retryAfterMs = 0 } = (await post(url, message.text)) ?? {};
    const willRetry = cause !== undefined && retryDelayMs !== undefined;
    if (cause) log("error", "alert-failed", { cause, attempt: message.attempts, willRetry });
    if (willRetry)
      message.dueAtMs = Date.now() + Math.max(retryDelayMs, Math.min(retryAfterMs, MAX_RETRY_AFTER_MS));
    else this.#messages = this.#messages.filter((other) => other !== message);
    this.#save();
  }

  #save(): void {
    if (this.#messages.length === 0) this.#kv.delete(RECORD);
    else this.#kv.put(RECORD, { version: FORMAT_VERSION, messages: this.#messages });
  }
}
