import { render, useState } from "hono/jsx/dom";
import { Dashboard } from "./dashboard.tsx";
import { type SignedIn, SignIn } from "./sign-in.tsx";

function Page() {
  const [signedIn, setSignedIn] = useState<SignedIn | undefined>(undefined);
  return signedIn ? <Dashboard {...signedIn} /> : <SignIn onSignedIn={setSignedIn} />;
}

render(<Page />, document.getElementById("page") as HTMLElement);
