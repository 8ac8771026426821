import { createRequire } from "node:module";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** Wrangler as a library. Loading it adds signal handlers that exit at once, before anything has been stopped. */
export function loadWrangler(folder: string): typeof import("wrangler") {
  const ownListeners = new Set(SIGNALS.flatMap((signal) => process.listeners(signal)));
  const library = createRequire(import.meta.url)(folder);
  for (const signal of SIGNALS) {
    for (const listener of process.listeners(signal))
      if (!ownListeners.has(listener)) process.off(signal, listener);
  }
  return library;
}
