import { orNull } from "./terms.ts";

/* The controls of docs/controls.md. */

const DAY_MS = 86_400_000;

interface Field {
  policy: string;
  name: string;
  value: unknown;
  endsAtMs: number;
}

/** All that admins have put in force. It is immutable, and holds what has ended too. */
export interface Controls {
  bans: { address: string; endsAtMs: number }[];
  brake?: { limit: number; isBucket: boolean; endsAtMs: number };
  fields: Field[];
}

export const NO_CONTROLS: Controls = { bans: [], fields: [] };

export function inForce({ bans, brake, fields }: Controls, nowMs: number): Controls {
  const lasts = ({ endsAtMs }: { endsAtMs: number }) => nowMs < endsAtMs;
  return {
    bans: bans.filter(lasts),
    brake: brake && lasts(brake) ? brake : undefined,
    fields: fields.filter(lasts),
  };
}

/** Lays a change over the one in force. With no duration a field keeps its end, and a new one takes the last. */
export function amended(
  controls: Controls,
  policy: string,
  change: Record<string, unknown> | null,
  nowMs: number,
  durationMs: number | undefined,
): Controls {
  const earlier = controls.fields.filter((field) => field.policy === policy);
  const lastMs = earlier.length > 0 ? Math.max(...earlier.map(({ endsAtMs }) => endsAtMs)) : nowMs + DAY_MS;
  const laid = Object.entries(change ?? {}).map(([name, value]) => {
    const keptMs = earlier.find((field) => field.name === name)?.endsAtMs ?? lastMs;
    return { policy, name, value, endsAtMs: durationMs === undefined ? keptMs : nowMs + durationMs };
  });
  const kept = controls.fields.filter(
    (field) => field.policy !== policy || (change && !(field.name in change)),
  );
  return { ...controls, fields: [...kept, ...laid.filter(({ value }) => value !== null)] };
}

export const changeOf = ({ fields }: Controls, policy: string): { limit?: number; shadow?: boolean } =>
  Object.fromEntries(
    fields.filter((field) => field.policy === policy).map(({ name, value }) => [name, value]),
  );

/** The changes as `set-policy` lists them. */
export function listChanges(controls: Controls) {
  return [...new Set(controls.fields.map(({ policy }) => policy))].map((policy) => {
    const fields = controls.fields.filter((field) => field.policy === policy);
    const lastMs = Math.max(...fields.map(({ endsAtMs }) => endsAtMs));
    const sooner = fields.filter(({ endsAtMs }) => endsAtMs < lastMs);
    const { limit, shadow } = changeOf(controls, policy);
    return {
      policy,
      change: { limit, shadow },
      shadow: shadow ?? false,
      endsAtMs: orNull(lastMs),
      endsSooner:
        sooner.length > 0 ? sooner.map(({ name, endsAtMs }) => ({ fields: [name], endsAtMs })) : undefined,
    };
  });
}

/** Whether one address or range lies within another. An IPv6 range must give all of its prefix before any "::". */
export function covers(outer: string, inner: string): boolean {
  const bitsOf = (range: string) => {
    const [address = "", length = "32"] = range.split("/");
    const [radix, width] = address.includes(":") ? [16, 16] : [10, 8];
    const parts = address
      .split(/[.:]/)
      .map((part) => Number.parseInt(part, radix).toString(2).padStart(width, "0"));
    return `${radix} ${parts.join("").slice(0, Number(length))}`;
  };
  return bitsOf(inner).startsWith(bitsOf(outer));
}
