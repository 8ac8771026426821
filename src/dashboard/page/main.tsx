import { render } from "preact";
import { proposed } from "./actions.tsx";
import { Banners } from "./banners.tsx";
import { Confirm, Results } from "./confirm.tsx";
import { keepFocusIn } from "./focus.ts";
import { Button } from "./forms.tsx";
import { client } from "./live.ts";
import { Bans } from "./panels/bans.tsx";
import { Brake } from "./panels/brake.tsx";
import { Customers } from "./panels/customers.tsx";
import { Explain } from "./panels/explain.tsx";
import { KeyLookup } from "./panels/key-lookup.tsx";
import { Policies } from "./panels/policies.tsx";
import { Rankings } from "./panels/rankings.tsx";
import { Rules } from "./panels/rules.tsx";
import { SpecialAddresses, SpecialKeys } from "./panels/special.tsx";
import { Traffic } from "./panels/traffic.tsx";
import { Brand, dot } from "./parts.tsx";
import { chosenSpan, isMonitorOff, isReadOnly, SPANS, sources } from "./session.ts";
import { SignIn } from "./sign-in.tsx";

const STATUSES = {
  stale: { text: "Not live", color: "refused" },
  loading: { text: "Loading", color: "edge" },
  live: { text: "Live", color: "well" },
  off: { text: "Monitor off", color: "edge" },
};

function Dashboard() {
  const doubt = (["stale", "loading"] as const).find((one) =>
    sources().some(({ freshness }) => freshness === one),
  );
  const { text, color } = STATUSES[doubt ?? (isMonitorOff() ? "off" : "live")];
  return (
    <>
      <header class="top-bar">
        <Brand />
        <span class="status" {...dot(color)}>
          {text}
        </span>
        <span
          class="tag"
          hidden={!isReadOnly()}
          title="You signed in with READ_TOKEN. Changes need ADMIN_TOKEN."
        >
          Read-only
        </span>
        <fieldset class="spans" aria-label="Time span" hidden={isMonitorOff()}>
          {SPANS.map((span) => (
            <Button
              text={span.duration}
              aria-pressed={span === chosenSpan.value}
              onClick={() => (chosenSpan.value = span)}
            />
          ))}
        </fieldset>
        <Button text="Sign out" class="quiet" onClick={() => location.reload()} />
      </header>
      <main class="stack" tabindex={-1} data-doubt={doubt}>
        <Banners />
        <div class="overview" hidden={isMonitorOff()}>
          <Traffic />
          <div class="stack">
            <Brake />
            <Bans />
          </div>
        </div>
        <Rankings />
        <div class="row halves">
          <KeyLookup />
          <Customers />
          <Explain />
          <Policies />
          <Rules />
          <SpecialKeys />
          <SpecialAddresses />
        </div>
      </main>
      <Results />
      {proposed.value && <Confirm choices={proposed.value} />}
    </>
  );
}

const Page = () => (client.value ? <Dashboard /> : <SignIn />);

const page = document.getElementById("page") as HTMLElement;
render(<Page />, page);
keepFocusIn(page);
