import { signal } from "@preact/signals";
import type { ExplainAnswer, ExplainRequest } from "../../../operations/explain.ts";
import { formatRule } from "../../../wording.ts";
import { Field, type Fields, Form } from "../forms.tsx";
import { promptFor, readRequest, SAMPLE_ADDRESS } from "../imagined-request.ts";
import { KeyLink } from "../key-link.tsx";
import { live } from "../live.ts";
import { Panel, PolicyName, Row, Staleness, Tag, TimeLeft, Warning } from "../parts.tsx";

const WITHOUT_KEY = { ip: "counts the address instead", skip: "does not count it", reject: "turns it away" };
const REFUSED_AS = {
  limited: "has to wait",
  blocked: "is blocked or locked out",
  "cost-exceeds-limit": "can never have that many permits",
  overloaded: "is overloaded",
  unavailable: "cannot be counted",
};

const tried = signal<{ request: ExplainRequest; filled: string[] }>();
const liveAnswer = live(
  () => tried.value,
  (weir, { request }) => weir.explain(request),
);

export function Explain() {
  const { answer, freshness } = liveAnswer();
  // A field that was filled in stays, although its rule no longer lacks it.
  const lacking = answer?.missing?.flatMap(({ sources }) => sources) ?? [];
  const prompted = [...new Set([...(tried.value?.filled ?? []), ...lacking])].filter(promptFor).sort();
  const send = (field: Fields) =>
    (tried.value = { request: readRequest(field, prompted), filled: prompted.filter(field) });
  const more = (
    <>
      {prompted.map((source) => (
        <Field key={source} label={promptFor(source) as string} name={source} width="full" />
      ))}
      <details>
        <summary>Headers, body and country</summary>
        <Field label="Headers, one on each line" name="headers" rows={2} placeholder="X-Api-Key: 1234" />
        <Field label="Body" name="body" rows={2} placeholder={'{ "email": "pat@example.com" }'} />
        <Field label="Country" name="country" placeholder="DE" />
        <Field label="Network" name="asn" placeholder="AS64496" />
      </details>
    </>
  );
  return (
    <Panel id="explain" title="Try a request">
      <Form onSend={send} verb="Try" isBusy={tried.value && freshness === "loading"} more={more}>
        <Field label="Method" name="method" value="GET" width="narrow" required />
        <Field label="Path or URL" name="url" placeholder="/login" required />
        <Field label="From address" name="ip" placeholder={SAMPLE_ADDRESS} />
      </Form>
      <Staleness {...liveAnswer()} />
      {!tried.value && (
        <small>See which rules count a request, and under which keys. Nothing is sent or spent.</small>
      )}
      {answer && <Explanation answer={answer} freshness={freshness} />}
    </Panel>
  );
}

function Explanation({ answer, freshness }: { answer: ExplainAnswer; freshness: string }) {
  const { outcome, status, cause, matches, builtIn, refusals = [], missing = [], tokenFaults = [] } = answer;
  const { rank, rankCause, behindCutoff } = answer;
  const checks = [
    ...matches.map((match) => ({ ...match, label: formatRule(match.name ?? match.rule) })),
    ...builtIn.map((check) => ({ ...check, label: "Built in", cost: 1, plan: undefined, settle: undefined })),
  ];
  // The rule's own row says that it lacks its key, and in plainer words.
  const isExplainedBelow = missing.some(({ rule }) => rule === answer.rule) && tokenFaults.length === 0;
  return (
    <div class={`result ${freshness}`}>
      {refusals.map(({ policy, key, reason, ...refusal }) => (
        <div class="callout danger" role="status">
          <p>
            <b>It would be refused now</b> by {policy}, as this key {REFUSED_AS[reason]},{" "}
            <TimeLeft of={refusal} />:
          </p>
          <KeyLink name={key} />
        </div>
      ))}
      {(outcome === "deny" || outcome === "reject") && !isExplainedBelow && (
        <p role="status">
          <b>{status ? `Turned away with ${status}` : "Not proxied"}:</b> {cause}.
        </p>
      )}
      {outcome === "forward" && !matches[0] && (
        <small>No rule counts this request{cause && `, as ${cause}`}.</small>
      )}
      {rank && (
        <p>
          Its rank is <b>{rank}</b>, as {rankCause}.
          {behindCutoff &&
            outcome !== "reject" &&
            " The origin has no room for it now, but it is not turned away."}
        </p>
      )}
      <Warning text={tokenFaults.length > 0 && `The token is not believed: ${tokenFaults.join("; ")}.`} />
      <ul>
        {checks.map(({ label, policy, plan, key, cost, settle, shards }) => (
          <Row
            title={[
              <Tag>{label}</Tag>,
              " ",
              <PolicyName name={policy} />,
              `, cost ${cost}${settle ? `, settled by ${settle}` : ""}${plan ? `, plan ${plan}` : ""}${shards ? `, in one of ${shards} shards` : ""}`,
            ]}
            below={<KeyLink name={shards ? `${key}:0` : key} />}
          />
        ))}
        {missing.map(({ rule, name, policies, sources, onMissingKey }) => (
          <Row
            title={
              <>
                <Tag tone="warning">{formatRule(name ?? rule)}</Tag>
                {policies.map((policy) => [" ", <PolicyName name={policy} />])} needs{" "}
                <code>{sources.join(" and ")}</code>
              </>
            }
            note={`Fill that in above. Without it, the rule ${WITHOUT_KEY[onMissingKey]}.`}
          />
        ))}
      </ul>
    </div>
  );
}
