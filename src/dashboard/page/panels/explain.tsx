import { useState } from "hono/jsx/dom";
import type { Api, Explanation } from "../api.ts";
import { formatRule } from "../format.ts";
import { useAnswer } from "../hooks.ts";
import { Failure, Field, Form, Note, Panel } from "../parts.tsx";

type LookUp = (key: string) => void;
type Typed = Record<(typeof FIELDS)[number], string>;

const SAMPLE_ADDRESS = "192.0.2.7";
const FIELDS = ["method", "url", "ip", "country", "asn", "headers", "body"] as const;

function readHeaders(text: string): Record<string, string> {
  const lines = text.split("\n").filter((line) => line.trim());
  const entries = lines.map((line) => {
    const [, name, value] = /^([^:]+):(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`headers: expected a name, a colon and a value on each line, got "${line}"`);
    return [name, value];
  });
  return Object.fromEntries(entries);
}

async function explain(api: Api, { method, url, ip, country, asn, headers, body }: Typed) {
  return api.read("explain", {
    method,
    // A bare path is taken to be on this site, which matters to rules that name a host.
    url: url.trim().startsWith("/") ? location.origin + url.trim() : url,
    ip: ip.trim() || SAMPLE_ADDRESS,
    country: country.trim() || undefined,
    asn: asn.trim() || undefined,
    headers: readHeaders(headers),
    body: body || undefined,
  });
}

export function Explain({ api, lookUp }: { api: Api; lookUp: LookUp }) {
  const [typed, setTyped] = useState<Typed | undefined>(undefined);
  const { answer, error, isLoading } = useAnswer(typed && (() => explain(api, typed)), [typed]);
  return (
    <Panel id="explain" title="Try a request">
      <Form
        onSend={(field) => setTyped(Object.fromEntries(FIELDS.map((name) => [name, field(name)])) as Typed)}
      >
        <Field label="Method" name="method" value="GET" width="narrow" required />
        <Field label="Path or URL" name="url" placeholder="/login" required />
        <Field label="From address" name="ip" placeholder={SAMPLE_ADDRESS} />
        <button type="submit" aria-busy={String(isLoading)}>
          Try
        </button>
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
      <Failure error={error} />
      {!typed && (
        <Note>See which rules count a request, and under which keys. Nothing is sent or spent.</Note>
      )}
      {answer && <Outcome answer={answer} lookUp={lookUp} />}
    </Panel>
  );
}

function Outcome({ answer, lookUp }: { answer: Explanation; lookUp: LookUp }) {
  const { outcome, status, cause, matches, builtIn } = answer;
  const limits = [
    ...matches.map((match) => ({ ...match, label: formatRule(match.name ?? match.rule) })),
    ...builtIn.map((limit) => ({ ...limit, label: "Built in", cost: 1 })),
  ];
  return (
    <div>
      {outcome !== "forward" && (
        <p role="status">
          <b>{status ? `Turned away with ${status}` : "Not proxied"}:</b> {cause}.
        </p>
      )}
      {outcome === "forward" && matches.length === 0 && (
        <Note>No rule counts this request{cause && `, as ${cause}`}.</Note>
      )}
      <ul class="list">
        {limits.map(({ label, policy, key, cost, shards }) => (
          <li key={`${label} ${policy} ${key}`}>
            <span class="tag">{label}</span>
            <div class="grows">
              <p>
                <b>{policy}</b>, cost {cost}
                {shards && `, in one of ${shards} shards`}
              </p>
              <Key name={shards ? `${key}:0` : key} lookUp={lookUp} />
            </div>
          </li>
        ))}
      </ul>
    </div>
  );
}

function Key({ name, lookUp }: { name: string; lookUp: LookUp }) {
  return (
    <button type="button" class="key" title={`Look up ${name}`} onClick={() => lookUp(name)}>
      {name}
    </button>
  );
}
