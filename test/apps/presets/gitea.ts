import { createHmac } from "node:crypto";
import { expect } from "vitest";
import { startGitea } from "../../../harness/apps/gitea.ts";
import { newRepository, remoteUrl } from "../git.ts";
import { expectPictureAt, PICTURE, submit } from "../visit.ts";
import { basic, newAddress, Refusal, Visitor } from "../visitor.ts";

const byToken = (request) => ({
  secret: ({ token }) => token,
  logIn: async (visitor, token) => (await request(visitor, token)).status !== 401,
});

export const byBasic = {
  guesses: 5,
  spellings: ["ALICE", "alİce"],
  logIn: async (visitor, password, user = "alice") =>
    (await visitor.send("/api/v1/user", { headers: basic(user, password) })).status === 200,
};

/** Git asks without a password first, so each fetch earns a 401 that is not a wrong guess. */
export const byGit = {
  guesses: 5,
  prepare: ({ url, app }) =>
    new Visitor(url, newAddress()).post(
      "/api/v1/user/repos",
      { name: "diary", private: true, auto_init: true },
      basic("alice", app.alice.password),
    ),
  async logIn({ url, ip }, password) {
    const git = await newRepository({ ip });
    try {
      await git("fetch", remoteUrl(url, "alice/diary", { user: "alice", password }));
      return true;
    } catch (error) {
      if (error.stderr.includes("Authentication failed")) return false;
      throw error.stderr.includes("error: 429") ? new Refusal() : error;
    }
  },
};

const CAROL = { user_name: "carol", password: "three-ghosts-1843" };
const bySecondFactor = {
  async prepare({ url, app }) {
    const carol = new Visitor(url, newAddress());
    await carol.submit("/user/sign_up", { ...CAROL, retype: CAROL.password, email: "carol@example.com" });
    const path = "/user/settings/security/two_factor/enroll";
    const [seed] = /\b[A-Z2-7]{64}\b/.exec((await carol.send(path)).text);
    app.nextCode = codesOf(seed);
    expect((await carol.submit(path, { passcode: app.nextCode() })).status).toBe(303);
  },
  secret: ({ nextCode }) => nextCode(),
  async logIn(visitor, passcode) {
    await visitor.submit("/user/login", CAROL);
    return (await visitor.submit("/user/two_factor", { passcode })).status === 303;
  },
};

/** Gives codes by RFC 6238. Gitea refuses the last one that it took, so these are for now or for the next step. */
function codesOf(seed) {
  const digits = [...seed].map((sign) => "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".indexOf(sign));
  const bits = digits.map((digit) => digit.toString(2).padStart(5, "0")).join("");
  const key = Buffer.from(bits.match(/.{8}/g).map((byte) => Number.parseInt(byte, 2)));
  let step = 0;
  return () => {
    const now = Math.floor(Date.now() / 30_000);
    step = step === now ? now + 1 : now;
    const hash = createHmac("sha1", key).update(step.toString(16).padStart(16, "0"), "hex").digest();
    return String((hash.readUInt32BE(hash[19] & 15) & 0x7fffffff) % 1e6).padStart(6, "0");
  };
}

export const gitea = {
  start: startGitea,

  async work(page, { url, app }) {
    await page.goto("/");
    await page.getByRole("link", { name: "Sign In" }).click();
    await page.locator("[name=user_name]").fill(app.alice.user);
    await page.locator("[name=password]").fill(app.alice.password);
    await submit(page, page.getByRole("button", { name: "Sign In", exact: true }));

    await page.goto("/repo/create");
    await page.getByLabel("Repository Name").fill("notes");
    await page.locator("[name=private]").check();
    await submit(page, page.getByRole("button", { name: "Create Repository" }));
    await page.waitForURL("/alice/notes");

    const remote = remoteUrl(url, "alice/notes", app.alice);
    const git = await newRepository();
    await git("commit", "--allow-empty", "--message=Start the notes");
    await git("push", remote, "main");
    for (let fetches = 0; fetches < 10; fetches++) await git("fetch", remote, "main");
    await page.reload();
    await page.getByRole("link", { name: "Start the notes" }).waitFor();

    await page.goto("/alice/notes/_upload/main/");
    await page.locator(".dz-hidden-input").setInputFiles(PICTURE);
    await page.locator(".dz-success").waitFor();
    await page.getByRole("button", { name: "Commit Changes" }).click();
    await page.getByRole("link", { name: PICTURE.name, exact: true }).waitFor();
    await expectPictureAt(page, `/alice/notes/raw/branch/main/${PICTURE.name}`);

    await page.locator("#navbar .dropdown", { hasText: "Sign Out" }).click();
    await page.getByText("Sign Out").click();
    await page.getByRole("link", { name: "Sign In" }).waitFor();
    expect((await page.goto("/alice/notes")).status()).toBe(404);
  },

  ways: {
    "the form": {
      guesses: 5,
      spellings: ["ALICE", "alİce"],
      logIn: async (visitor, password, user_name = "alice") =>
        (await visitor.submit("/user/login", { user_name, password })).status === 303,
    },
    "the form, as JSON": {
      async logIn(visitor, Password) {
        const json = JSON.stringify({ UserName: "alice", Password });
        return (
          (await visitor.post("/user/login", json, { "Content-Type": "application/json" })).status === 303
        );
      },
    },
    "a second factor": bySecondFactor,
    "HTTP Basic": byBasic,
    git: byGit,
    "a container registry's login": {
      guesses: 5,
      logIn: async (visitor, password) =>
        (await visitor.send("/v2/token", { headers: basic("alice", password) })).status === 200,
    },
    "a token in a header": byToken((visitor, token) =>
      visitor.send("/api/v1/user", { headers: { Authorization: `token ${token}` } }),
    ),
    "a token in the query": byToken((visitor, token) => visitor.send(`/api/v1/user?access_token=${token}`)),
    "a token in a form": byToken((visitor, token) => visitor.post("/api/v1/markdown", { token, text: "Hi" })),
    "a token for NuGet": byToken((visitor, token) =>
      visitor.send("/api/packages/alice/nuget/none/1.0.0", {
        method: "DELETE",
        headers: { "X-NuGet-ApiKey": token },
      }),
    ),
  },

  pages: {
    dear: [
      "/alice/notes/blame/branch/main/a",
      "/alice/notes/src/commit/abc/a",
      "/alice/notes/archive/main.zip",
    ],
    cheap: ["/alice/notes", "/alice/notes/src/branch/main/a", "/alice/notes.git/info/refs", "/api/v1/search"],
  },
};
