import { Controller } from "../overload/controller.ts";
import type { LoadNews, LoadReport } from "../overload/protocol.ts";
import type { OverloadStatus } from "../overload/status.ts";

const RECORD = "pass-secret";

/** The monitor's side of overload control. All that it stores is the secret, as the rest is learnt again in seconds. */
export class LoadControl {
  readonly #kv: Pick<SyncKvStorage, "get" | "put">;
  #running: { controller: Controller; secret: string } | undefined;

  constructor(kv: Pick<SyncKvStorage, "get" | "put">) {
    this.#kv = kv;
  }

  hear(report: LoadReport, nowMs: number): LoadNews {
    this.#running ??= { controller: new Controller(report.settings, nowMs), secret: this.#secret() };
    const { controller, secret } = this.#running;
    return { ...controller.hear(report, nowMs), secret };
  }

  status(nowMs: number): OverloadStatus | undefined {
    return this.#running?.controller.status(nowMs);
  }

  #secret(): string {
    const stored = this.#kv.get<string>(RECORD);
    const secret = stored ?? crypto.randomUUID() + crypto.randomUUID();
    if (!stored) this.#kv.put(RECORD, secret);
    return secret;
  }
}
