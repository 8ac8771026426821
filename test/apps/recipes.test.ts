import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startDjango } from "../../harness/apps/django.ts";
import { startGitea } from "../../harness/apps/gitea.ts";
import { startJupyter } from "../../harness/apps/jupyter.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { recipesIn } from "../support/recipe.ts";
import { newRepository, remoteUrl } from "./git.ts";
import { djangoLogin, giteaLogin, jupyterLogin } from "./logins.ts";

const recipes = recipesIn(await readFile(new URL("../../docs/recipes.md", import.meta.url), "utf8"));

/** For the tests of one `describe`, runs an application behind the recipe under this heading. */
function useSite(start, heading) {
  const site = {};
  beforeAll(async () => {
    site.app = await start();
    const { SETTINGS, ...vars } = recipes[heading];
    // The deadline is generous, so that a loaded machine cannot turn a decision into a degraded one.
    const settings = { ...SETTINGS, timeout: "30s" };
    site.runtime = await Runtime.start(await weir({ ...vars, ORIGIN: site.app.url, SETTINGS: settings }));
  });
  afterAll(() => Promise.all([site.runtime?.stop(), site.app?.stop()]));
  return site;
}

let addresses = 0;
const newAddress = () => `192.0.2.${++addresses}`;
const times = (count, value) => Array(count).fill(value);

async function statusOf(answer) {
  const response = await answer;
  await response.arrayBuffer();
  return response.status;
}

/** `attempt(url, { user, password, ip })` is one login. `spellings` are other names that lead to alice's account. */
function testLogins(site, attempt, { right, wrong, spellings = [] }) {
  const login = (ip, account) => statusOf(attempt(site.runtime.url, { ...site.app.alice, ...account, ip }));

  test("the origin gets no sixth wrong password", async () => {
    const ip = newAddress();
    const statuses = [];
    for (let n = 0; n < 35; n++) statuses.push(await login(ip, { password: `guess ${n}` }));
    expect(statuses).toEqual([...times(5, wrong), ...times(30, 429)]);
    for (const user of spellings)
      expect([await login(newAddress(), { user }), await login(ip, { user })]).toEqual([right, 429]);
    expect(await login(newAddress())).toBe(right);
    if (site.app.bob) expect(await login(ip, site.app.bob)).toBe(right);
  });

  test("nor does it when they come at once", async () => {
    const ip = newAddress();
    const statuses = await Promise.all(times(12).map((_, n) => login(ip, { password: `guess ${n}` })));
    expect(statuses.toSorted()).toEqual([...times(5, wrong), ...times(7, 429)]);
  });

  test("right passwords lead to no refusal, in turn or at once, even after four wrong ones", async () => {
    const ip = newAddress();
    const statuses = await Promise.all(times(7).map(() => login(ip)));
    for (let n = 0; n < 4; n++) await login(ip, { password: "a slip" });
    for (let n = 0; n < 6; n++) statuses.push(await login(ip));
    expect(statuses).toEqual(times(13, right));
  });
}

describe("Django", () => {
  const site = useSite(startDjango, "Django");
  testLogins(site, djangoLogin, { right: 302, wrong: 200, spellings: ["ａlice", " alice ", "alice\x1f"] });

  test("a form from another site is still refused", async () => {
    const token = "a".repeat(32);
    const postFrom = (Origin) =>
      fetch(`${site.runtime.url}/admin/login/`, {
        method: "POST",
        headers: { Origin, Cookie: `csrftoken=${token}`, "CF-Connecting-IP": newAddress() },
        body: new URLSearchParams({
          csrfmiddlewaretoken: token,
          username: "alice",
          password: site.app.alice.password,
        }),
        redirect: "manual",
      });
    expect([
      await statusOf(postFrom(site.runtime.url)),
      await statusOf(postFrom("https://evil.example")),
    ]).toEqual([302, 403]);
  });
});

function basicLogin(url, { user, password, ip }, init = {}, path = "/api/v1/user") {
  const Authorization = `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
  return fetch(url + path, { ...init, headers: { Authorization, "CF-Connecting-IP": ip, ...init.headers } });
}

function testBasic(site) {
  testLogins(site, basicLogin, { right: 200, wrong: 401, spellings: ["ALICE", "alİce"] });

  test("git, which first asks with no password, is never refused for a right one, and gets five guesses", async () => {
    const ip = newAddress();
    const { alice } = site.app;
    const { url } = site.runtime;
    const init = {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: '{"name":"notes","private":true}',
    };
    expect(await statusOf(basicLogin(url, { ...alice, ip }, init, "/api/v1/user/repos"))).toBe(201);

    const git = await newRepository({ ip });
    await git("commit", "--allow-empty", "--message=Start the notes");
    await git("push", remoteUrl(url, "alice/notes", alice), "main");
    for (let n = 0; n < 31; n++) await git("fetch", remoteUrl(url, "alice/notes", alice), "main");

    const guess = (n) =>
      git("fetch", remoteUrl(url, "alice/notes", { user: "alice", password: `guess-${n}` }));
    for (let n = 0; n < 5; n++) await expect(guess(n)).rejects.toThrow("Authentication failed");
    await expect(guess(5)).rejects.toThrow("429");
  });
}

describe("Gitea", () => {
  const site = useSite(startGitea, "Gitea");
  describe("by form", () =>
    testLogins(site, giteaLogin, { right: 303, wrong: 200, spellings: ["ALICE", "alİce"] }));
  describe("by Basic", () => testBasic(site));

  test("a login that names its account where the recipe does not look never reaches it", async () => {
    const { password } = site.app.alice;
    const ways = [
      ["", "application/json", JSON.stringify({ UserName: "alice", Password: password, user_name: "other" })],
      ["?user_name=alice", "application/x-www-form-urlencoded", `${new URLSearchParams({ password })}`],
    ];
    const statusesAt = (url) =>
      Promise.all(
        ways.map(([query, type, body]) =>
          statusOf(
            fetch(`${url}/user/login${query}`, {
              method: "POST",
              headers: { "Content-Type": type },
              body,
              redirect: "manual",
            }),
          ),
        ),
      );
    expect([await statusesAt(site.app.url), await statusesAt(site.runtime.url)]).toEqual([
      [303, 303],
      [403, 400],
    ]);
  });
});

describe("HTTP Basic, before Gitea", () => testBasic(useSite(startGitea, "HTTP Basic")));

describe("JupyterLab", () =>
  testLogins(useSite(startJupyter, "JupyterLab"), jupyterLogin, { right: 302, wrong: 401 }));
