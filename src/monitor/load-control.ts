import { Controller, type Handover } from "../overload/controller/controller.ts";
import type { LoadNews, LoadReport } from "../overload/protocol.ts";
import type { OverloadStatus } from "../overload/status.ts";

const [SECRET, HANDOVER] = ["overload/secret", "overload/handover"];
const SAVE_EVERY_MS = 5000;

type Records = Pick<SyncKvStorage, "get" | "put">;

/** The monitor's side of overload control. On a calm day it stores only the secret, as the rest is learnt again in seconds. */
export class LoadControl {
  readonly #kv: Records;
  #running: { controller: Controller; secret: string } | undefined;
  #saved = { atMs: -Infinity, isFull: false };

  constructor(kv: Records) {
    this.#kv = kv;
  }

  hear(report: LoadReport, nowMs: number): LoadNews {
    this.#running ??= {
      controller: new Controller(
        report.settings,
        nowMs,
        this.#kv.get<Handover | null>(HANDOVER) ?? undefined,
      ),
      secret: this.#secret(),
    };
    const { controller, secret } = this.#running;
    const news = controller.hear(report, nowMs);
    const isFull = news.cutoff !== undefined;
    if (isFull ? nowMs >= this.#saved.atMs + SAVE_EVERY_MS : this.#saved.isFull) {
      this.#kv.put(HANDOVER, controller.handover(nowMs) ?? null);
      this.#saved = { atMs: nowMs, isFull };
    }
    return { ...news, secret };
  }

  status(nowMs: number): OverloadStatus | undefined {
    return this.#running?.controller.status(nowMs);
  }

  #secret(): string {
    const stored = this.#kv.get<string>(SECRET);
    const secret = stored ?? crypto.randomUUID() + crypto.randomUUID();
    if (!stored) this.#kv.put(SECRET, secret);
    return secret;
  }
}
