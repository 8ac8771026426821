import { formatCount } from "../../../wording.ts";
import { Note, Panel } from "../parts.tsx";
import { useSession } from "../session.ts";

export function AddressLists() {
  const { allow, deny } = useSession().config;
  return (
    <Panel id="lists" title="Addresses with special treatment">
      <List name="allow" effect="No rule and no brake applies to these, but a ban does." addresses={allow} />
      <List name="deny" effect="These get 403 on every path." addresses={deny} />
    </Panel>
  );
}

function List({ name, effect, addresses }: { name: string; effect: string; addresses: string[] }) {
  return (
    <div>
      <p>
        <b>SETTINGS.{name}</b>
        <span class="tag beside">{formatCount(addresses.length)}</span>
      </p>
      <Note>{addresses.length > 0 ? effect : "It is empty. Only a deploy changes it."}</Note>
      <p class="addresses">
        {addresses.map((address, at) => (
          <code key={String(at)}>{address}</code>
        ))}
      </p>
    </div>
  );
}
