import { useState } from "hono/jsx/dom";
import { covering } from "../../../controls/ranges.ts";
import { formatCount } from "../../../wording.ts";
import { banChoices, unban } from "../actions/bans.ts";
import { Field, Form } from "../forms.tsx";
import { Note, Panel, Propose, TimeLeft } from "../parts.tsx";
import { useSession } from "../session.ts";

const MAX_LISTED = 50;

export function Bans() {
  const { config, recent, propose, isReadOnly } = useSession();
  const [typed, setTyped] = useState("");
  const bans = recent?.bans ?? [];
  const isLong = bans.length > MAX_LISTED;
  const around = isLong ? covering(bans, typed) : [];
  const listed = bans.filter((ban) => !isLong || ban.address.includes(typed) || around.includes(ban));
  return (
    <Panel id="bans" title="Bans" aside={recent && <span class="tag">{formatCount(bans.length)}</span>}>
      {(!isReadOnly || isLong) && (
        <Form onSend={(field) => isReadOnly || propose(...banChoices(field("address"), bans))}>
          <Field
            label="Address or range"
            name="address"
            placeholder="192.0.2.0/24"
            required
            onInput={({ target }) => setTyped((target as HTMLInputElement).value.trim().toLowerCase())}
          />
          {!isReadOnly && <button type="submit">Ban…</button>}
        </Form>
      )}
      <ul class="list scrolls">
        {listed
          .slice(-MAX_LISTED)
          .reverse()
          .map(({ address, endsAtMs }) => (
            <li key={address}>
              <div class="grows">
                <code>{address}</code>
                <Note>
                  <TimeLeft endsAtMs={endsAtMs} />
                </Note>
              </div>
              <Propose action={() => unban(address, bans, config)} label={`Lift the ban on ${address}`}>
                Lift
              </Propose>
            </li>
          ))}
      </ul>
      {recent && bans.length === 0 && <Note>Nobody is banned.</Note>}
      {isLong && <Note>The newest are listed. Type an address to find another.</Note>}
    </Panel>
  );
}
