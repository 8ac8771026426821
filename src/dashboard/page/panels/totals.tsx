import { formatCount, formatShare } from "../../../wording.ts";
import type { Counts } from "../answers.ts";
import { formatRoughly } from "../format.ts";
import { OUTCOMES } from "../outcomes.ts";

export function Totals({ totals }: { totals?: Counts }) {
  const requests = totals ? totals.allowed + totals.refused : 0;
  return (
    <dl class="totals">
      {OUTCOMES.map(({ field, label }) => {
        const count = totals?.[field] ?? 0;
        return (
          <div key={field} class={`panel ${field === "degraded" && count > 0 ? "degraded" : ""}`}>
            <dt data-outcome={field}>{label}</dt>
            <dd class="figure">{totals ? (count < 1e7 ? formatCount : formatRoughly)(count) : "–"}</dd>
            <dd class="note">{formatShare(count, requests)} of requests</dd>
          </div>
        );
      })}
    </dl>
  );
}
