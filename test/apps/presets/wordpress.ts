import { expect } from "vitest";
import { startWordPress } from "../../../harness/apps/wordpress.ts";
import { expectPictureAt, PICTURE, submit } from "../visit.ts";
import { basic } from "../visitor.ts";

const secret = ({ token }) => token;
const blogsOf = (password) => ["wp.getUsersBlogs", "alice", password];
const isLoggedIn = ({ cookies }) => /wordpress_logged_in_\w+=alice/.test(cookies);

const byRest = (path) => ({
  secret,
  logIn: async (visitor, password) =>
    (await visitor.send(path, { headers: basic("alice", password) })).text.includes('"slug":"alice"'),
});
const byXmlRpc = async (visitor, password) =>
  (await visitor.xmlRpc("/xmlrpc.php", blogsOf(password))).text.includes("isAdmin");

export const wordpress = {
  start: startWordPress,

  async work(page, { app }) {
    await page.goto("/wp-admin/");
    // The page moves the focus by itself, which would send the password into the other field.
    await page.locator("#user_login:focus").fill(app.alice.user);
    await page.locator("#user_pass").fill(app.alice.password);
    await submit(page, page.locator("#wp-submit"));

    await page.goto("/wp-admin/post.php?post=1&action=edit");
    await page.getByRole("textbox", { name: "Add title" }).fill("Down the hole");
    await page.getByRole("button", { name: "Update", exact: true }).click();
    await page.locator(".components-snackbar", { hasText: "Post updated" }).waitFor();

    await page.goto("/wp-admin/media-new.php");
    await page.locator(".moxie-shim input").setInputFiles(PICTURE);
    await expectPictureAt(
      page,
      await page.locator("[data-clipboard-text]").getAttribute("data-clipboard-text"),
    );

    await page.goto("/?p=1");
    expect(await page.title()).toContain("Down the hole");
  },

  ways: {
    "the form": {
      logIn: async (visitor, pwd) => isLoggedIn(await visitor.post("/wp-login.php", { log: "alice", pwd })),
    },
    "the form, under another name for the account": {
      logIn: async (visitor, pwd) =>
        isLoggedIn(await visitor.post("/wp-login.php/x?action=none", { log: `al<${pwd}>ice`, pwd })),
    },
    "XML-RPC": { logIn: byXmlRpc },
    "XML-RPC, with an application password": { secret, logIn: byXmlRpc },
    "system.multicall, after a right password": {
      async logIn(visitor, password, _user, { token }) {
        const { text } = await visitor.xmlRpc("/xmlrpc.php", blogsOf(token), blogsOf(password));
        return text.match(/isAdmin/g).length === 2;
      },
    },
    "an application password": byRest("/?rest_route=/wp/v2/users/me"),
    "an application password, in an envelope": byRest("/?rest_route=/wp/v2/users/me&_envelope"),
  },

  alsoHolds: {
    async "a wrong password counts although its answer clears the login cookie"(visitor, _app, guesses) {
      const { cookies } = await visitor.post("/wp-login.php?reauth=1", { log: "alice", pwd: "wrong" });
      expect([cookies, await guesses()]).toEqual([expect.stringContaining("wordpress_logged_in_"), 1]);
    },
    async "a system.multicall is one guess, as no password after a wrong one is checked"(
      visitor,
      { alice },
      guesses,
    ) {
      const { text } = await visitor.xmlRpc("/xmlrpc.php", blogsOf("wrong"), blogsOf(alice.password));
      expect(text.match(/<int>403<\/int>/g)).toHaveLength(2);
      expect(await guesses()).toBe(1);
    },
  },

  pages: { dear: ["/?s=a", "/?p=1&replytocom=1"], cheap: ["/", "/?p=1"] },
};
