import { useState } from "preact/hooks";
import { createClient } from "../../client/client.ts";
import { causeOf, statusOf } from "./answers.ts";
import { Field, type Fields, Form } from "./forms.tsx";
import { client } from "./live.ts";
import { Brand } from "./parts.tsx";
import { configAtSignIn } from "./session.ts";

/** This is longer than the Worker waits for the monitor, so that the Worker's own error about a stall arrives first. */
const TIMEOUT = "12s";

const REFUSALS: Record<number, string> = {
  401: "That token is wrong, or its secret is not set.",
  403: "That is the API token. Use the admin token or the read token.",
};

export function SignIn() {
  const [isBusy, setIsBusy] = useState(false);
  async function signIn(field: Fields) {
    const token = field("token").trim();
    if (!/^[ -~]+$/.test(token)) throw new Error("A token has only ASCII characters. Check what was pasted.");
    const weir = createClient({ url: location.origin, token, timeout: TIMEOUT });
    setIsBusy(true);
    configAtSignIn.value = await weir.getConfig().catch((error) => {
      setIsBusy(false);
      throw new Error(REFUSALS[statusOf(error) ?? 0] ?? causeOf(error));
    });
    client.value = weir;
  }
  return (
    <main class="sign-in panel">
      <Brand />
      <Form onSend={signIn} verb={isBusy ? "Signing in…" : "Sign in"} look="primary">
        <Field label="Token" name="token" type="password" required autofocus />
      </Form>
      <small>
        This is the Worker's ADMIN_TOKEN secret, or READ_TOKEN to look only. Only this tab holds it, until you
        reload or leave.
      </small>
    </main>
  );
}
