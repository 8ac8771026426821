import { useState } from "hono/jsx/dom";
import { formatLimit } from "../../wording.ts";
import { endChange, formatChange } from "./actions/policies.ts";
import type { PolicyChange } from "./answers.ts";
import { Note, Propose, TimeLeft } from "./parts.tsx";
import { useSession } from "./session.ts";

/** A policy that is not as wrangler.toml has it. */
export function ChangeBanner({ change }: { change: PolicyChange }) {
  const { policy, fault, endsAtMs, endsSooner = [], toml } = change;
  const configured = useSession().config.policies.find(({ name }) => name === policy);
  const isDeployed =
    configured?.shadow === change.shadow && JSON.stringify(configured?.rate) === JSON.stringify(change.rate);
  return (
    <div class={`banner ${fault ? "warning" : "changed"}`}>
      <div>
        {fault ? (
          <p>
            <strong role="alert">A change to {policy} does not apply,</strong> as it no longer fits the
            configuration: {fault}.
          </p>
        ) : isDeployed ? (
          <p>
            <strong role="status">The configuration now says the same as the change to {policy}:</strong>{" "}
            {formatChange(change)}. You can end the change, and the policy stays as it is.
          </p>
        ) : (
          <p>
            <strong role="status">{policy} is changed for everybody.</strong> It is {formatChange(change)},{" "}
            <TimeLeft endsAtMs={endsAtMs} />.
            {configured &&
              ` It is configured as ${formatLimit(configured.rate)}${configured.shadow ? ", in shadow mode" : ""}.`}
          </p>
        )}
        {endsSooner.map(({ fields, endsAtMs }) => (
          <p key={`${fields}`}>
            The change to {fields.join(" and ")} ends sooner: <TimeLeft endsAtMs={endsAtMs} />.
          </p>
        ))}
        {toml && !isDeployed && <LineToPaste key={toml} line={toml} />}
      </div>
      <Propose action={() => endChange(change)} label={`End the change to ${policy}`}>
        End change…
      </Propose>
    </div>
  );
}

function LineToPaste({ line }: { line: string }) {
  const [label, setLabel] = useState("Copy");
  // A page on plain HTTP has no clipboard. One click on the line selects it there.
  const copy = () =>
    navigator.clipboard.writeText(line).then(
      () => setLabel("Copied"),
      () => setLabel("Not copied"),
    );
  return (
    <details>
      <summary>Keep it for good</summary>
      <Note>
        Put this line in place of the policy's under [vars.POLICIES] in wrangler.toml, deploy, and then end
        the change.
      </Note>
      <div class="pair">
        <code class="subject line">{line}</code>
        {isSecureContext && (
          <button type="button" onClick={copy}>
            {label}
          </button>
        )}
      </div>
    </details>
  );
}
