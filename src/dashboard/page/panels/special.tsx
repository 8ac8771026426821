import { useState } from "hono/jsx/dom";
import { formatCount, formatLimit } from "../../../wording.ts";
import type { KeyOverrides } from "../answers.ts";
import { formatTime } from "../format.ts";
import { Select } from "../forms.tsx";
import { refreshAll, useLive } from "../live.ts";
import { KeyLink, Note, Panel, Staleness, TimeLeft } from "../parts.tsx";
import { labelOf } from "../policies.ts";
import { useSession } from "../session.ts";

/** A page asks up to 100 objects, so it is read less often than the rest. */
const EVERY_MS = 60_000;

export function SpecialKeys() {
  const { weir, config } = useSession();
  /** `cursors` leads from the first page to the one that is shown. */
  const [{ policy, cursors }, setPlace] = useState<{ policy?: string; cursors: string[] }>({ cursors: [] });
  const live = useLive({ policy, cursor: cursors.at(-1) }, (page) => weir.listOverrides(page), EVERY_MS);
  const { answer, answeredAtMs, freshness } = live;
  const next = freshness !== "loading" && answer?.cursor;
  const turnTo = (to: string[]) => () => setPlace({ policy, cursors: to });
  const age = answeredAtMs && (
    <p class="note">
      As of {formatTime(answeredAtMs)}{" "}
      <button type="button" class="quiet" onClick={refreshAll}>
        Refresh
      </button>
    </p>
  );

  return (
    <Panel id="special" title="Keys with special treatment">
      <div class="buttons">
        <Select
          label="Policy"
          options={[
            ["", "Any policy"],
            ...config.policies.map(({ name }): [string, string] => [name, labelOf(config, name)]),
          ]}
          value={policy ?? ""}
          onChoose={(name) => setPlace({ policy: name || undefined, cursors: [] })}
        />
        {cursors.length > 0 && (
          <button type="button" onClick={turnTo(cursors.slice(0, -1))}>
            Previous
          </button>
        )}
        {next && (
          <button type="button" onClick={turnTo([...cursors, next])}>
            Next
          </button>
        )}
      </div>
      <Staleness live={live} />
      <ul class={`list scrolls ${freshness}`}>
        {answer?.keys.map((entry) => (
          <li key={entry.key}>
            <div class="grows">
              <KeyLink name={entry.key} />
              <Treatments {...entry} />
            </div>
          </li>
        ))}
      </ul>
      {answer?.keys.length === 0 && (
        <Note>
          No key {next || cursors.length > 0 ? "on this page " : ""}has a block, a rate, a plan or a top-up of
          its own.
        </Note>
      )}
      {age}
    </Panel>
  );
}

function Treatments({ blocks, rates, plan, anchor, topUps = [] }: KeyOverrides) {
  const { config } = useSession();
  const under = (policy: string | null) => `under ${policy ? labelOf(config, policy) : "every policy"}`;
  const all = [
    ...blocks.map((one) => ({ ...one, text: `Blocked ${under(one.policy)}` })),
    ...(plan ? [{ ...plan, text: `Plan ${plan.name}` }] : []),
    ...(anchor ? [{ ...anchor, text: `Windows count from ${anchor.from}` }] : []),
    ...rates.map((one) => ({ ...one, text: `${formatLimit(one.rate)} ${under(one.policy)}` })),
    ...topUps.map((one) => ({
      ...one,
      text: `A top-up of ${formatCount(one.permits)} ${under(one.policy)}`,
    })),
  ];
  return (
    <div>
      {all.map(({ text, endsAtMs }, at) => (
        <Note key={String(at)}>
          {text}, <TimeLeft endsAtMs={endsAtMs} />
        </Note>
      ))}
    </div>
  );
}
