import { cp } from "node:fs/promises";
import { join } from "node:path";
import { ROOT } from "../harness/bundle.ts";
import { type Checkout, checkOut, RELEASED_COMMIT } from "../harness/release.ts";
import type { Contender } from "./contenders.ts";

const WORKERS = ["bench/workers", "bench/distance"];

/** The commit's source under today's benchmark Workers, so that nothing but Weir differs between the two. */
export async function checkOutRival(revision: string): Promise<Checkout> {
  const checkout = await checkOut(revision === "release" ? RELEASED_COMMIT : revision);
  for (const folder of WORKERS)
    await cp(join(ROOT, folder), join(checkout.directory, folder), { recursive: true });
  return checkout;
}

/** The same Worker, built from the checkout's source. Only a wrangler.toml can give it other vars. */
export function builtFrom(checkout: Checkout, contender: Contender): Contender {
  const { label, vars, varsIn } = contender;
  return {
    ...contender,
    label: `${label}, at ${checkout.commit.slice(0, 7)}`,
    vars: varsIn?.(checkout.directory) ?? vars,
    checkout,
  };
}
