import { useState } from "hono/jsx/dom";
import { type Client, createClient } from "../../client/client.ts";
import { type Config, causeOf, statusOf } from "./answers.ts";
import { Failure, Field, Form } from "./forms.tsx";
import { Brand, Note } from "./parts.tsx";

export interface SignedIn {
  weir: Client;
  config: Config;
}

/** This is longer than the Worker waits for the monitor, so that the Worker's own error about a stall arrives first. */
const TIMEOUT = "12s";

const REFUSALS: Record<number, string> = {
  401: "That token is wrong, or its secret is not set.",
  403: "That is the API token. Use the admin token or the read token.",
};

/** The token lives in the client and nowhere else: the proxied site could read any storage or cookie. */
async function signIn(token: string): Promise<SignedIn> {
  if (!/^[ -~]+$/.test(token)) throw new Error("A token has only ASCII characters. Check what was pasted.");
  const weir = createClient({ url: location.origin, token, timeout: TIMEOUT });
  const config = await weir.getConfig().catch((error) => {
    throw new Error(REFUSALS[statusOf(error) ?? 0] ?? causeOf(error));
  });
  return { weir, config };
}

export function SignIn({ onSignedIn }: { onSignedIn(signedIn: SignedIn): void }) {
  const [{ isBusy, error }, setState] = useState<{ isBusy?: boolean; error?: Error }>({});
  function send(token: string) {
    setState({ isBusy: true });
    signIn(token.trim()).then(onSignedIn, (error) => setState({ error }));
  }
  return (
    <main class="sign-in panel">
      <Brand />
      <Form onSend={(field) => send(field("token"))}>
        <Field label="Token" name="token" type="password" width="full" required autofocus />
        <button type="submit" class="primary">
          {isBusy ? "Signing in…" : "Sign in"}
        </button>
      </Form>
      <Failure error={error} />
      <Note>
        This is the Worker's ADMIN_TOKEN secret, or READ_TOKEN to look only. Only this tab holds it, until you
        reload or leave.
      </Note>
    </main>
  );
}
