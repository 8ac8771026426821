import { type Propose, pullBrake } from "../actions.ts";
import type { Stats } from "../api.ts";
import { formatRoughly } from "../format.ts";
import { Field, Form, Note, Panel } from "../parts.tsx";

export function Brake({ stats, propose }: { stats?: Stats; propose: Propose }) {
  const state = stats && (
    <span class={`tag ${stats.brake ? "danger" : ""}`}>{stats.brake ? "On" : "Off"}</span>
  );
  return (
    <Panel id="brake" title="Emergency brake" aside={state}>
      <Note>
        One limit on the whole site.
        {stats && ` Just now, ${formatRoughly(allowedPerSecond(stats))} requests a second were allowed.`}
      </Note>
      <Form onSend={(field) => propose(pullBrake(field("limit").trim()))}>
        <Field label="Requests a second" name="limit" type="number" min="1" required />
        <button type="submit">{stats?.brake ? "Change…" : "Pull…"}</button>
      </Form>
    </Panel>
  );
}

/** The rate of allowed requests in the last whole step. The newest step is still filling. */
function allowedPerSecond({ series, stepMs }: Stats): number {
  return ((series.at(-2)?.allowed ?? 0) * 1000) / stepMs;
}
