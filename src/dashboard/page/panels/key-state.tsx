import { clearRate, type Propose, reset, unblock } from "../actions.ts";
import type { KeyReport } from "../api.ts";
import { formatAlgorithm, formatCount, formatLimit, formatSpan } from "../format.ts";
import { Note, TimeLeft } from "../parts.tsx";

const forClient = (client?: string) => (client ? `, client ${client}` : "");

interface Props {
  report: KeyReport;
  propose: Propose;
}

export function KeyState({ report, propose }: Props) {
  return (
    <>
      {report.warning && <Note>{report.warning}</Note>}
      <Contents report={report} propose={propose} />
    </>
  );
}

function Contents({ report, propose }: Props) {
  const { key, blocks, buckets, rates } = report;
  if (blocks.length + buckets.length + rates.length === 0)
    return (
      <Note>
        Nothing is stored for exactly this key, so its buckets are full. A key that combines it with more,
        such as an account, is counted apart.
      </Note>
    );
  return (
    <ul class="list scrolls">
      {blocks.map(({ policy, client, endsAtMs }) => (
        <li key={`block ${policy} ${client}`}>
          <div class="grows">
            <b>{policy ?? "Every policy"}</b>
            {forClient(client)} <span class="tag danger">Blocked</span>
            <Note>
              <TimeLeft endsAtMs={endsAtMs} />
            </Note>
          </div>
          <button type="button" onClick={() => propose(unblock(key, policy ?? undefined))}>
            Unblock
          </button>
        </li>
      ))}
      {buckets.map(({ policy, client, rate, remaining, leased, resetMs }) => (
        <li key={`bucket ${policy} ${client}`}>
          <div class="grows">
            <b>{policy}</b>
            {forClient(client)}: {formatCount(remaining)} left
            {leased && `, and ${formatCount(leased)} leased`}
            <Note>
              {formatLimit(rate)}, {formatAlgorithm(rate)}. Full in {formatSpan(resetMs)}.
            </Note>
          </div>
          <button type="button" aria-label={`Reset ${policy}`} onClick={() => propose(reset(key, policy))}>
            Reset
          </button>
        </li>
      ))}
      {rates.map(({ policy, rate, endsAtMs }) => (
        <li key={`rate ${policy}`}>
          <div class="grows">
            <b>{policy}</b> <span class="tag">Own rate</span>
            <Note>
              {formatLimit(rate)}, <TimeLeft endsAtMs={endsAtMs} />
            </Note>
          </div>
          <button type="button" onClick={() => propose(clearRate(key, policy))}>
            Clear
          </button>
        </li>
      ))}
    </ul>
  );
}
