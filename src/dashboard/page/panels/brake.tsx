import { formatLimit } from "../../../wording.ts";
import { type Action, Propose, propose, say } from "../actions.tsx";
import { formatRoughly } from "../format.ts";
import { Field, Form } from "../forms.tsx";
import { Panel, Tag, TimeLeft } from "../parts.tsx";
import { isReadOnly, recent } from "../session.ts";

export function Brake() {
  const { brake, series = [], stepMs } = recent() ?? {};
  const state = stepMs && <Tag tone={brake ? "danger" : ""}>{brake ? "On" : "Off"}</Tag>;
  // The newest step is still filling.
  const perSecond = stepMs && formatRoughly(((series.at(-2)?.allowed ?? 0) * 1000) / stepMs);
  return (
    <Panel id="brake" title="Emergency brake" aside={state}>
      <small>
        One limit on the whole site. {perSecond && `Just now, ${perSecond} requests a second were allowed.`}
      </small>
      {brake && (
        <div class="pair">
          <p>
            <b>{formatLimit(brake.rate)}</b>, <TimeLeft of={brake} />
          </p>
          <Propose text="Lift…" action={liftBrake} />
        </div>
      )}
      {!isReadOnly() && (
        <Form
          verb={brake ? "Change…" : "Pull…"}
          onSend={(field) => propose(pullBrake(field("limit").trim(), brake))}
        >
          <Field label="Requests a second" name="limit" type="number" min="1" required />
        </Form>
      )}
    </Panel>
  );
}

const pullBrake = (limit: string, brake: Action["replaces"]): Action => ({
  title: brake ? "Change the brake's rate?" : "Limit the whole site?",
  subject: `${limit} a second`,
  effect:
    "All visitors share this rate, and the rest get 503. Only SETTINGS.allow and rules that allow are exempt.",
  verb: brake ? "Change the brake" : "Pull the brake",
  lasts: "1h",
  replaces: brake,
  isDrastic: true,
  perform: (weir, duration) =>
    weir
      .brake({ rate: { limit, period: "1s" }, duration })
      .then(say(`The brake is on, at ${limit} a second.`)),
});

export const liftBrake = (): Action => ({
  title: "Lift the brake?",
  effect: "The origin gets all the traffic that the rules allow, at once.",
  verb: "Lift",
  perform: (weir) => weir.brake({ rate: null }).then(say("The brake is lifted.")),
});
