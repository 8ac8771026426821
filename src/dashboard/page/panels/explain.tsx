import { useState } from "hono/jsx/dom";
import type { ExplainRequest } from "../../../operations/explain.ts";
import { formatRule } from "../../../wording.ts";
import type { Explanation } from "../answers.ts";
import { Field, Form } from "../forms.tsx";
import { promptFor, readRequest, SAMPLE_ADDRESS } from "../imagined-request.ts";
import { useLive } from "../live.ts";
import { KeyLink, Note, Panel, PolicyName, Staleness, TimeLeft, Warning } from "../parts.tsx";
import { useSession } from "../session.ts";

const WITHOUT_KEY = { ip: "counts the address instead", skip: "does not count it", reject: "turns it away" };
const REFUSED_AS = {
  limited: "has to wait",
  blocked: "is blocked or locked out",
  "cost-exceeds-limit": "can never have that many permits",
  overloaded: "is overloaded",
  unavailable: "cannot be counted",
};

export function Explain() {
  const { weir } = useSession();
  const [tried, setTried] = useState<{ request: ExplainRequest; filled: string[] } | undefined>(undefined);
  const live = useLive(tried?.request, (request) => weir.explain(request));
  // A field that was filled in stays, although its rule no longer lacks it.
  const lacking = live.answer?.missing?.flatMap(({ sources }) => sources) ?? [];
  const prompted = [...new Set([...(tried?.filled ?? []), ...lacking])].filter(promptFor).sort();

  return (
    <Panel id="explain" title="Try a request">
      <Form
        onSend={(field) =>
          setTried({ request: readRequest(field, prompted), filled: prompted.filter(field) })
        }
      >
        <Field label="Method" name="method" value="GET" width="narrow" required />
        <Field label="Path or URL" name="url" placeholder="/login" required />
        <Field label="From address" name="ip" placeholder={SAMPLE_ADDRESS} />
        <button type="submit" aria-busy={String(tried && live.freshness === "loading")}>
          Try
        </button>
        <div class="buttons prompts">
          {prompted.map((source) => (
            <Field key={source} label={promptFor(source) as string} name={source} />
          ))}
        </div>
        <details>
          <summary>Headers, body and country</summary>
          <label class="field">
            <span>Headers, one on each line</span>
            <textarea name="headers" rows={2} placeholder="X-Api-Key: 1234" />
          </label>
          <label class="field">
            <span>Body</span>
            <textarea name="body" rows={2} placeholder={'{ "email": "pat@example.com" }'} />
          </label>
          <Field label="Country" name="country" placeholder="DE" />
          <Field label="Network" name="asn" placeholder="AS64496" />
        </details>
      </Form>
      <Staleness live={live} />
      {!tried && (
        <Note>See which rules count a request, and under which keys. Nothing is sent or spent.</Note>
      )}
      {live.answer && (
        <div class={`result ${live.freshness}`}>
          <Outcome {...live.answer} />
        </div>
      )}
    </Panel>
  );
}

function Outcome({
  outcome,
  status,
  cause,
  rule,
  matches,
  builtIn,
  refusals = [],
  missing = [],
  tokenFaults = [],
}: Explanation) {
  const limits = [
    ...matches.map((match) => ({ ...match, label: formatRule(match.name ?? match.rule) })),
    ...builtIn.map((limit) => ({ ...limit, label: "Built in", cost: 1, plan: undefined })),
  ];
  // The rule's own row says that it lacks its key, and in plainer words.
  const isExplainedBelow = missing.some((one) => one.rule === rule) && tokenFaults.length === 0;
  return (
    <div class="result">
      {refusals.map(({ policy, key, reason, endsAtMs }) => (
        <div key={`${policy} ${key}`} class="callout danger" role="status">
          <p>
            <b>It would be refused now</b> by {policy}, as this key {REFUSED_AS[reason]},{" "}
            <TimeLeft endsAtMs={endsAtMs} />:
          </p>
          <KeyLink name={key} />
        </div>
      ))}
      {(outcome === "deny" || outcome === "reject") && !isExplainedBelow && (
        <p role="status">
          <b>{status ? `Turned away with ${status}` : "Not proxied"}:</b> {cause}.
        </p>
      )}
      {outcome === "forward" && matches.length === 0 && (
        <Note>No rule counts this request{cause && `, as ${cause}`}.</Note>
      )}
      <Warning text={tokenFaults.length > 0 && `The token is not believed: ${tokenFaults.join("; ")}.`} />
      <ul class="list">
        {limits.map(({ label, policy, plan, key, cost, shards }) => (
          <li class="wraps" key={`${label} ${policy} ${key}`}>
            <span class="tag">{label}</span>
            <div class="grows">
              <p>
                <PolicyName name={policy} />, cost {cost}
                {plan && `, plan ${plan}`}
                {shards && `, in one of ${shards} shards`}
              </p>
              <KeyLink name={shards ? `${key}:0` : key} />
            </div>
          </li>
        ))}
        {missing.map(({ rule, name, policies, sources, onMissingKey }) => (
          <li class="wraps" key={`missing ${rule}`}>
            <span class="tag warning">{formatRule(name ?? rule)}</span>
            <div class="grows">
              <p>
                {policies.map((policy) => (
                  <span key={policy}>
                    <PolicyName name={policy} />{" "}
                  </span>
                ))}
                needs <code>{sources.join(" and ")}</code>
              </p>
              <Note>Fill that in above. Without it, the rule {WITHOUT_KEY[onMissingKey]}.</Note>
            </div>
          </li>
        ))}
      </ul>
    </div>
  );
}
