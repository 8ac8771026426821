import { formatLimit } from "../../../wording.ts";
import { pullBrake, releaseBrake } from "../actions/brake.ts";
import type { Stats } from "../answers.ts";
import { formatRoughly } from "../format.ts";
import { Field, Form } from "../forms.tsx";
import { Note, Panel, Propose, TimeLeft } from "../parts.tsx";
import { useSession } from "../session.ts";

export function Brake() {
  const { recent, propose, isReadOnly } = useSession();
  const brake = recent?.brake;
  const state = recent && <span class={`tag ${brake ? "danger" : ""}`}>{brake ? "On" : "Off"}</span>;
  return (
    <Panel id="brake" title="Emergency brake" aside={state}>
      <Note>
        One limit on the whole site.
        {recent && ` Just now, ${formatRoughly(allowedPerSecond(recent))} requests a second were allowed.`}
      </Note>
      {brake && (
        <div class="pair">
          <p>
            <b>{formatLimit(brake.rate)}</b>, <TimeLeft endsAtMs={brake.endsAtMs} />
          </p>
          <Propose action={() => releaseBrake}>Release…</Propose>
        </div>
      )}
      {!isReadOnly && (
        <Form onSend={(field) => propose(pullBrake(field("limit").trim(), brake))}>
          <Field label="Requests a second" name="limit" type="number" min="1" required />
          <button type="submit">{brake ? "Change…" : "Pull…"}</button>
        </Form>
      )}
    </Panel>
  );
}

/** The rate of allowed requests in the last whole step. The newest step is still filling. */
function allowedPerSecond({ series, stepMs }: Stats): number {
  return ((series.at(-2)?.allowed ?? 0) * 1000) / stepMs;
}
