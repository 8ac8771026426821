import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { bundle } from "../../harness/bundle.ts";
import { MAX_KEY_BYTES } from "../../src/bounds.ts";
import { format } from "../figures.ts";
import type { Scenario } from "./scenario.ts";

const KEYS = 100_000;
/** By this many, every cache is full. */
const FILLING_KEYS = 20_000;
/** A quarter of what a Worker has. */
const MAX_HEAP_MB = 32;
/** Keeping as little as 13 bytes for each later key would exceed this. */
const MAX_GROWTH_MB = 1;

/** Local workerd holds too few objects for this, so the caches run here, on the same JavaScript engine. */
export const memory: Scenario = {
  title: `a Worker's memory stays bounded over ${format(KEYS)} refused keys`,
  async run(findings) {
    const script = await bundle("bench/chaos/workers/caches.ts");
    const { refuse }: { refuse(key: string): Promise<boolean> } = await import(
      `data:text/javascript,${encodeURIComponent(script)}`
    );
    const emptyMb = liveHeapMb();
    let [filledMb, repeated] = [0, 0];
    for (let count = 1; count <= KEYS; count++) {
      // Through a buffer, so that the keys are strings of their own and share no padding.
      if (await refuse(Buffer.alloc(MAX_KEY_BYTES, `${count} `).toString())) repeated++;
      if (count === FILLING_KEYS) filledMb = liveHeapMb() - emptyMb;
    }
    const finalMb = liveHeapMb() - emptyMb;

    const sizes = `${format(filledMb)} MB after ${format(FILLING_KEYS)} keys, ${format(finalMb)} MB after ${format(KEYS)}`;
    findings.require(repeated === KEYS, `only ${repeated} refusals were cached`);
    findings.require(finalMb <= MAX_HEAP_MB && finalMb - filledMb <= MAX_GROWTH_MB, sizes);
    findings.note(`with keys of ${MAX_KEY_BYTES} bytes: ${sizes}`);
  },
};

function liveHeapMb(): number {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc()");
  return process.memoryUsage().heapUsed / 1e6;
}
