import { ANY_HOST, joinByOrigin, splitByOrigin } from "../by-origin.ts";
import type { News } from "../controls/protocol.ts";
import { Controller, type Handover } from "../overload/controller/controller.ts";
import type { LoadNews, LoadReport } from "../overload/protocol.ts";
import type { History, Report } from "./protocol.ts";

const SAVE_EVERY_MS = 5000;

type Records = Pick<SyncKvStorage, "get" | "put">;

/** The monitor's side of overload control. Each origin has a controller of its own, which knows nothing of the others. */
export class LoadControl {
  readonly #kv: Records;
  readonly #origins = new Map<string, OriginControl>();

  constructor(kv: Records) {
    this.#kv = kv;
  }

  /** `isFull` says whether any of the report's origins is. */
  hear(report: Report, nowMs: number): Pick<News, "load" | "loads"> & { isFull: boolean } {
    const news = Array.from(joinByOrigin(report.load, report.loads), ([name, load]): [string, LoadNews] => {
      const origin = this.#origins.get(name) ?? new OriginControl(this.#kv, name, load, nowMs);
      this.#origins.set(name, origin);
      return [name, origin.hear(load, nowMs)];
    });
    const [load, loads] = splitByOrigin(news);
    return { load, loads, isFull: news.some(([, { cutoff }]) => cutoff) };
  }

  status(nowMs: number): Pick<History, "overload" | "overloads"> {
    const [overload, overloads] = splitByOrigin(
      Array.from(this.#origins, ([name, { controller }]) => [name, controller.status(nowMs)]),
    );
    return { overload, overloads };
  }
}

/** On a calm day this stores only the secret, as the rest is learnt again in seconds. */
class OriginControl {
  readonly controller: Controller;
  readonly #kv: Records;
  readonly #handoverRecord: string;
  /**
   * Each origin has its own, so a pass is good only where it was earned. A browser keeps its cookie to one host anyway.
   * Only a crawler would gain otherwise, by collecting passes from an origin that has room to show at one that is full.
   */
  readonly #secret: string;
  #saved = { atMs: -Infinity, isFull: false };

  constructor(kv: Records, name: string, { settings }: LoadReport, nowMs: number) {
    const recordOf = (what: string) => `overload/${what}${name === ANY_HOST ? "" : `/${name}`}`;
    this.#kv = kv;
    this.#handoverRecord = recordOf("handover");
    this.controller = new Controller(
      settings,
      nowMs,
      kv.get<Handover | null>(this.#handoverRecord) ?? undefined,
    );
    const stored = kv.get<string>(recordOf("secret"));
    this.#secret = stored ?? crypto.randomUUID() + crypto.randomUUID();
    if (!stored) kv.put(recordOf("secret"), this.#secret);
  }

  hear(report: LoadReport, nowMs: number): LoadNews {
    const news = this.controller.hear(report, nowMs);
    const isFull = news.cutoff !== undefined;
    if (isFull ? nowMs >= this.#saved.atMs + SAVE_EVERY_MS : this.#saved.isFull) {
      this.#kv.put(this.#handoverRecord, this.controller.handover(nowMs) ?? null);
      this.#saved = { atMs: nowMs, isFull };
    }
    return { ...news, secret: this.#secret };
  }
}
