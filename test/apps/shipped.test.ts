import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startDjango } from "../../harness/apps/django.ts";
import { startGitea } from "../../harness/apps/gitea.ts";
import { startJupyter } from "../../harness/apps/jupyter.ts";
import { launchBrowser } from "../../harness/browser.ts";
import { startDev } from "../../harness/dev.ts";
import { newRepository, remoteUrl } from "./git.ts";
import { visit } from "./visit.ts";

let browser: Browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

/** Starts an application behind the shipped wrangler.toml, with nothing set but ORIGIN. */
async function behindWeir(start) {
  const app = await start();
  onTestFinished(app.stop);
  const weir = await startDev([], { ORIGIN: app.url });
  onTestFinished(weir.stop);
  return { weirUrl: weir.url, appUrl: app.url, alice: app.alice };
}

/** Clicks a form's button. A refused form fails here with its status, and not later as a timeout. */
async function submit(page, button) {
  const isForm = (request) => request.isNavigationRequest() && request.method() === "POST";
  const [response] = await Promise.all([
    page.waitForResponse((response) => isForm(response.request())),
    button.click(),
  ]);
  expect(response.status(), `POST ${response.url()}`).toBeLessThan(400);
  await page.waitForLoadState();
}

test("Django's admin logs in, adds a group and logs out", async () => {
  const site = await behindWeir(startDjango);
  await visit(browser, site, async (page) => {
    await page.goto("/admin/");
    await page.getByLabel("Username").fill(site.alice.user);
    await page.getByLabel("Password").fill(site.alice.password);
    await submit(page, page.getByRole("button", { name: "Log in" }));

    await page.locator(".model-group").getByRole("link", { name: "Add" }).click();
    await page.getByLabel("Name:").fill("Editors");
    await submit(page, page.getByRole("button", { name: "Save", exact: true }));
    expect(await page.locator(".messagelist").innerText()).toContain("“Editors” was added successfully");

    await submit(page, page.getByRole("button", { name: "Log out" }));
    await page.goto("/admin/");
    expect(page.url()).toBe(`${site.weirUrl}/admin/login/?next=/admin/`);
  });
});

test("Gitea logs in, creates a private repository, serves it to git and logs out", async () => {
  const site = await behindWeir(startGitea);
  await visit(browser, site, async (page) => {
    await page.goto("/");
    await page.getByRole("link", { name: "Sign In" }).click();
    await page.locator("[name=user_name]").fill(site.alice.user);
    await page.locator("[name=password]").fill(site.alice.password);
    await submit(page, page.getByRole("button", { name: "Sign In", exact: true }));

    await page.goto("/repo/create");
    await page.getByLabel("Repository Name").fill("notes");
    await page.locator("[name=private]").check();
    await submit(page, page.getByRole("button", { name: "Create Repository" }));
    await page.waitForURL("/alice/notes");

    await pushAndFetch(site);
    await page.reload();
    await page.getByRole("link", { name: "Start the notes" }).waitFor();

    await page.locator("#navbar .dropdown", { hasText: "Sign Out" }).click();
    await page.getByText("Sign Out").click();
    await page.getByRole("link", { name: "Sign In" }).waitFor();
    expect((await page.goto("/alice/notes")).status()).toBe(404);
  });
});

/** Git asks without a password first, so each of these commands earns a 401 that is not a wrong guess. */
async function pushAndFetch({ weirUrl, alice }) {
  const remote = remoteUrl(weirUrl, "alice/notes", alice);
  const [writer, reader] = [await newRepository(), await newRepository()];
  await writer("commit", "--allow-empty", "--message=Start the notes");
  await writer("push", remote, "main");
  for (let fetches = 0; fetches < 10; fetches++) await reader("fetch", remote, "main");
  expect(await reader("rev-parse", "FETCH_HEAD")).toBe(await writer("rev-parse", "HEAD"));
}

test("JupyterLab logs in, runs a cell, saves the notebook and logs out", async () => {
  const site = await behindWeir(startJupyter);
  await visit(browser, site, async (page) => {
    await page.goto("/");
    await page.getByLabel("Password").fill(site.alice.password);
    await submit(page, page.getByRole("button", { name: "Log in" }));

    await page.locator(".jp-LauncherCard[data-category=Notebook]").click();
    // The kernel reports that it is idle over a WebSocket. A cell that is run before then may be dropped.
    await page.getByText("Python 3 (ipykernel) | Idle").waitFor();
    await page.locator(".jp-Cell").getByRole("textbox").fill("6 * 7");
    await page.keyboard.press("Shift+Enter");
    expect((await page.locator(".jp-OutputArea-executeResult pre").innerText()).trim()).toBe("42");

    await chooseFromFileMenu(page, "docmanager:save");
    // The first save of a new notebook asks for its name.
    await page.getByRole("dialog").getByRole("textbox").fill("answer.ipynb");
    await page.getByRole("button", { name: "Rename and Save" }).click();
    await page.locator(".lm-TabBar-tab:not(.jp-mod-dirty)", { hasText: "answer.ipynb" }).waitFor();
    const notebook = "/api/contents/answer.ipynb";
    const { content } = await (await page.request.get(notebook)).json();
    expect(content.cells[0].outputs).toMatchObject([{ data: { "text/plain": "42" } }]);

    await chooseFromFileMenu(page, "filemenu:logout");
    await page.getByText("Successfully logged out").waitFor();
    expect((await page.request.get(notebook)).status()).toBe(403);
  });
});

async function chooseFromFileMenu(page, command) {
  await page.getByRole("menuitem", { name: "File", exact: true }).click();
  await page.locator(`.lm-Menu-item[data-command="${command}"]`).click();
}
