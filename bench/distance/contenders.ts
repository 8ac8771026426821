import { type Contender, middleware, peer, type Quota } from "../contenders.ts";

export const TERM_MS = 10_000;
export const OVERDRAFT = 30;

export const LABELS = {
  peer: "hono-rate-limiter",
  plain: "Weir",
  lease: "`lease`",
  overdraft: "`overdraft`",
  both: "`lease` and `overdraft`",
};

export type ContenderName = keyof typeof LABELS;
export const CONTENDER_NAMES = Object.keys(LABELS) as ContenderName[];

/** The peer counts in fixed windows, so it has no use for `burst`. */
export type Allowance = Quota & { burst?: number };

const lease = `${TERM_MS}ms`;
const POLICY_FIELDS = {
  plain: {},
  lease: { lease },
  overdraft: { overdraft: OVERDRAFT },
  both: { lease, overdraft: OVERDRAFT },
};

export function contenderOf(name: ContenderName, { burst, ...quota }: Allowance): Contender {
  if (name === "peer") return { ...peer(quota), path: "/" };
  return {
    ...middleware(quota, { ...(burst && { burst }), ...POLICY_FIELDS[name] }),
    entry: "bench/distance/workers/weir.ts",
    path: "/",
  };
}
