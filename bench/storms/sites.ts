import { startOrigin } from "../../harness/origin.ts";
import type { Random } from "../../sim/random.ts";
import { capacityOf, DEFAULT_ORIGIN, ModelOrigin } from "../../sim/stage/origin.ts";
import type { Staging } from "../../sim/stage/staging.ts";
import type { Storm } from "../../sim/stage/storms.ts";
import { systemClock } from "../../src/clock.ts";

/** An origin on loopback, and what the cast and the peers are told about it. */
export interface Site {
  url: string;
  /** How many pages it can work on at once. */
  workers: number;
  staging: Partial<Staging> & Pick<Staging, "capacityPerSecond">;
  /** A cookie without which it serves no page. */
  cookie?: string;
  origin?: ModelOrigin;
  stop(): Promise<void>;
}

export type StartSite = (storm: Storm, random: Random) => Promise<Site>;

const BODY = "<!doctype html><title>A page</title>".padEnd(2000);

/** The model origin behind a real HTTP server. */
export const startModelSite: StartSite = async (storm, random) => {
  const options = { ...DEFAULT_ORIGIN, ...storm.origin };
  const origin = new ModelOrigin(systemClock, random, options);
  const { url, stop } = await startOrigin(async ({ url: path = "/" }, response) => {
    response.statusCode = await origin.serve(path);
    response.setHeader("Content-Type", contentTypeOf(path)).end(BODY);
  });
  return { url, stop, origin, workers: options.workers, staging: { capacityPerSecond: capacityOf(options) } };
};

export function contentTypeOf(path: string): string {
  if (path.endsWith(".css")) return "text/css";
  return path.endsWith(".js") ? "text/javascript" : "text/html";
}
