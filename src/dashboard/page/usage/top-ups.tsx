import { under } from "../../../operations/key-report.ts";
import { counted } from "../../../wording.ts";
import { type Action, propose } from "../actions.tsx";
import { Field, type Fields, Form, Select } from "../forms.tsx";
import { policiesWithHistory } from "../session.ts";

type Subject = Pick<Action, "warning"> & { subject: string };

/** Only `usage` tells a top-up's id, so top-ups are offered under the policies for which the page reads that. */
export function TopUpForm({ about, policy }: { about: Subject; policy?: string }) {
  const policies = policiesWithHistory();
  const [first, second] = policies;
  if (!first) return null;
  const send = (field: Fields) => propose(topUp(about, field("policy") || first, Number(field("permits"))));
  return (
    <Form verb="Top up…" onSend={send}>
      {second && <Select label="Top up under" name="policy" options={policies} value={policy} />}
      <Field
        label={second ? "Extra permits" : `Extra permits under ${first}`}
        name="permits"
        type="number"
        min="1"
        required
      />
    </Form>
  );
}

/** `crypto.randomUUID` is missing from a page that is served over plain HTTP. */
const newId = () => `dashboard-${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36)}`;

function topUp(about: Subject, policy: string, permits: number): Action {
  // The id is made before the dialog opens, so however often that is confirmed, the permits are added once.
  const id = newId();
  const what = `${counted(permits, "extra permit")} ${under(policy)}`;
  return {
    ...about,
    title: "Top up this key?",
    effect: `It gets ${what}. Top-ups are spent once the limit is, and outlast windows and plans.`,
    verb: "Top up",
    lasts: "forever",
    async perform(weir, duration) {
      const { added, warning } = await weir.topUp({ key: about.subject, policy, permits, id, duration });
      const message = added
        ? `The key got ${what}.`
        : `An earlier try gave the key ${what}. This one added no more.`;
      return { message, warning };
    },
  };
}

export const revokeTopUp = (key: string, policy: string, id: string, permitsLeft: number) =>
  ({
    label: `Revoke the top-up ${id} under ${policy}`,
    subject: key,
    title: "Revoke this top-up?",
    effect: `What is left of ${id} ${under(policy)} is taken back: ${counted(permitsLeft, "permit")} at present. What it has paid for stays paid, and its id cannot add it again.`,
    verb: "Revoke top-up",
    isDrastic: true,
    async perform(weir) {
      const { revoked, warning } = await weir.revokeTopUp({ key, policy, id });
      return { message: `The top-up is revoked, which took back ${counted(revoked, "permit")}.`, warning };
    },
  }) satisfies Action & { label: string };
