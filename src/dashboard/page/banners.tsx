import { type Propose, releaseBrake } from "./actions.ts";
import { type Stats, statusOf } from "./api.ts";
import { formatCount, formatLimit } from "./format.ts";
import { TimeLeft } from "./parts.tsx";

interface Props {
  stats?: Stats;
  error?: Error;
  answeredAtMs?: number;
  propose: Propose;
}

const RECENT_MS = 60_000;

/** Shows the warnings that an admin must not miss. Usually there are none. */
export function Banners({ stats, error, answeredAtMs, propose }: Props) {
  return (
    <div class="banners">
      {error && <Trouble error={error} answeredAtMs={answeredAtMs} />}
      {stats && <Degraded stats={stats} />}
      {stats && <NoAddress stats={stats} />}
      {stats?.brake && (
        <div class="banner danger">
          <p>
            <strong role="status">The brake is on.</strong> The whole site is held to{" "}
            {formatLimit(stats.brake.rate)}, <TimeLeft endsAtMs={stats.brake.endsAtMs} />.
          </p>
          <button type="button" onClick={() => propose(releaseBrake)}>
            Release the brake
          </button>
        </div>
      )}
    </div>
  );
}

function Trouble({ error, answeredAtMs }: { error: Error; answeredAtMs?: number }) {
  if (statusOf(error) === 409) {
    return (
      <div class="banner" role="status">
        <p>
          <strong>The monitor is off,</strong> so there are no counts, bans or brake. Limits are enforced as
          usual. To switch it on, keep the MONITOR binding and leave SETTINGS.monitor true.
        </p>
      </div>
    );
  }
  const advice =
    statusOf(error) === 401
      ? "The token no longer works. Sign out, and sign in with the new one."
      : `Trying again, as ${error.message}.`;
  return (
    <div class="banner warning" role="alert">
      <p>
        <strong>
          Not live{answeredAtMs ? ` since ${new Date(answeredAtMs).toLocaleTimeString()}` : ""}.
        </strong>{" "}
        {advice}
      </p>
    </div>
  );
}

function Degraded({ stats: { series, stepMs } }: { stats: Stats }) {
  const recent = series.slice(-1 - RECENT_MS / stepMs);
  const count = recent.reduce((sum, { degraded }) => sum + degraded, 0);
  return count > 0 ? (
    <div class="banner degraded">
      <p>
        <strong role="alert">Limits may not be exact.</strong> In about the last minute, {formatCount(count)}{" "}
        {count === 1 ? "request was" : "requests were"} decided without the key's Durable Object. The Worker's
        log has the cause, under "degraded".
      </p>
    </div>
  ) : null;
}

function NoAddress({ stats: { topAddresses } }: { stats: Stats }) {
  const count = topAddresses.find(({ address }) => address === "unknown")?.count;
  return count ? (
    <div class="banner warning">
      <p>
        <strong role="alert">Some requests have no address.</strong> {formatCount(count)} came without
        CF-Connecting-IP, so they share the one key ip:unknown, and no ban or list applies to them. Check that
        the zone's transform "Remove visitor IP headers" is off, and that Workers which call Weir pass that
        header on.
      </p>
    </div>
  ) : null;
}
