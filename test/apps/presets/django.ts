import { expect } from "vitest";
import { startDjango } from "../../../harness/apps/django.ts";
import { PICTURE, submit } from "../visit.ts";

const logIn = async (visitor, password, username = "alice") =>
  (await visitor.submit("/admin/login/", { username, password })).status === 302;

export const django = {
  start: startDjango,

  async work(page, { url, app }) {
    await page.goto("/admin/");
    await page.getByLabel("Username").fill(app.alice.user);
    await page.getByLabel("Password").fill(app.alice.password);
    await submit(page, page.getByRole("button", { name: "Log in" }));
    const save = async () => {
      await submit(page, page.getByRole("button", { name: "Save", exact: true }));
      return page.locator(".messagelist").innerText();
    };

    await page.locator(".model-group").getByRole("link", { name: "Add" }).click();
    await page.getByLabel("Name:").fill("Editors");
    expect(await save()).toContain("“Editors” was added successfully");

    await page.goto("/admin/documents/document/add/");
    await page.locator("#id_file").setInputFiles(PICTURE);
    expect(await save()).toContain("was added successfully");

    await submit(page, page.getByRole("button", { name: "Log out" }));
    await page.goto("/admin/");
    expect(page.url()).toBe(`${url}/admin/login/?next=/admin/`);
  },

  ways: {
    "the form": { guesses: 5, spellings: ["ａlice", " alice ", "alice\x1f"], logIn },
    "the form that changes a password": {
      async logIn(visitor, old_password, _user, { alice }) {
        await logIn(visitor, alice.password);
        const fields = { old_password, new_password1: alice.password, new_password2: alice.password };
        return (await visitor.submit("/admin/password_change/", fields)).status === 302;
      },
    },
  },

  alsoHolds: {
    async "when a new password is turned down, only a wrong old one counts"(visitor, { alice }, guesses) {
      await logIn(visitor, alice.password);
      const guessesAfter = async (old_password) => {
        const fields = { old_password, new_password1: "short", new_password2: "short" };
        expect((await visitor.submit("/admin/password_change/", fields)).text).toContain("too short");
        return guesses();
      };
      expect([await guessesAfter(alice.password), await guessesAfter("wrong")]).toEqual([0, 1]);
    },
    async "a form from another site is still refused"(visitor, { alice }) {
      const fields = {
        ...(await visitor.hiddenFields("/admin/login/")),
        username: "alice",
        password: alice.password,
      };
      const statusFrom = async (Origin) => (await visitor.post("/admin/login/", fields, { Origin })).status;
      expect([await statusFrom("https://evil.example"), await statusFrom(visitor.url)]).toEqual([403, 302]);
    },
  },

  pages: { dear: ["/admin/auth/user/?q=a"], cheap: ["/admin/login/"] },
};
