import { expect } from "vitest";
import { startJupyter } from "../../../harness/apps/jupyter.ts";
import { expectPictureAt, PICTURE, submit } from "../visit.ts";

const byToken = (logIn) => ({ secret: ({ token }) => token, logIn });
const gotCookie = ({ cookies }) => /username-[^=]*="?2\|/.test(cookies);

async function chooseFromFileMenu(page, command) {
  await page.getByRole("menuitem", { name: "File", exact: true }).click();
  await page.locator(`.lm-Menu-item[data-command="${command}"]`).click();
}

export const jupyterlab = {
  start: startJupyter,

  async work(page, { app }) {
    await page.goto("/");
    await page.locator("#password_input").fill(app.alice.password);
    await submit(page, page.getByRole("button", { name: "Log in", exact: true }));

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

    const chooser = page.waitForEvent("filechooser");
    await page.getByRole("button", { name: "Upload Files" }).click();
    await (await chooser).setFiles(PICTURE);
    const uploaded = async () => (await page.request.get(`/api/contents/${PICTURE.name}?content=0`)).json();
    await expect
      .poll(uploaded, { timeout: 30_000, interval: 300 })
      .toMatchObject({ size: PICTURE.buffer.length });
    await expectPictureAt(page, `/files/${PICTURE.name}`);

    await chooseFromFileMenu(page, "filemenu:logout");
    await page.getByText("Successfully logged out").waitFor();
    // A last call of the page that is leaving may carry the token, which Jupyter answers with a new cookie.
    await page.reload();
    expect((await page.request.get(notebook)).status()).toBe(403);
  },

  ways: {
    "the form": {
      logIn: async (visitor, password) => gotCookie(await visitor.submit("/login", { password })),
    },
    "a token in the query": byToken(async (visitor, token) =>
      gotCookie(await visitor.send(`/lab?token=${token}`)),
    ),
    "a token in a header": byToken(async (visitor, token) =>
      gotCookie(await visitor.send("/api/contents", { headers: { Authorization: `token ${token}` } })),
    ),
    "a token in a form": byToken(async (visitor, token) =>
      gotCookie(await visitor.post("/api/none", { token })),
    ),
    "a token, on a page that needs none": byToken(async (visitor, token) =>
      gotCookie(await visitor.send(`/api?token=${token}`)),
    ),
    "a token, with a stale cookie": byToken(
      async (visitor, token) =>
        (await visitor.send(`/api/contents?token=${token}`, { headers: { Cookie: "username-old=1" } }))
          .status === 200,
    ),
  },

  pages: { dear: ["/nbconvert/html/a.ipynb"], cheap: ["/lab", "/api/contents"] },
};
