import { expect } from "vitest";
import { startDokuWiki } from "../../../harness/apps/dokuwiki.ts";
import { expectPictureAt, PICTURE, submit } from "../visit.ts";
import { basic, withLargeFile } from "../visitor.ts";

const XML_RPC = "/lib/exe/xmlrpc.php";
/** Each of these ways is one request, whose answer has the login cookie if it worked. */
const by = (request) => ({
  logIn: async (visitor, p) => /DW\w+=(?!deleted)/.test((await request(visitor, p)).cookies),
});

export const dokuwiki = {
  start: startDokuWiki,

  async work(page, { app }) {
    await page.goto("/doku.php?id=start&do=login");
    await page.locator("[name=u]").fill(app.alice.user);
    await page.locator("[name=p]").fill(app.alice.password);
    await submit(page, page.getByRole("button", { name: "Log In" }));

    await page.goto("/doku.php?id=start&do=edit");
    await page.locator("#wiki__text").fill("Down the hole");
    await submit(page, page.getByRole("button", { name: "Save" }));
    expect(await page.locator(".page").innerText()).toContain("Down the hole");

    await page.goto("/doku.php?id=start&do=media&tab_files=upload");
    await page.locator(".qq-upload-button input").setInputFiles(PICTURE);
    await page.locator("#mediamanager__upload_button").click();
    await page.locator(".qq-upload-success").waitFor();
    await expectPictureAt(page, `/lib/exe/fetch.php?media=${PICTURE.name}`);
  },

  ways: {
    "the form": by((visitor, p) => visitor.post("/doku.php", { do: "login", u: "alice", p })),
    "the query": by((visitor, p) => visitor.send(`/doku.php?u=alice&p=${p}`)),
    "a form to another script": by((visitor, p) =>
      visitor.post("/lib/exe/fetch.php?media=no.png", { u: "alice", p }),
    ),
    "a large upload": by((visitor, p) => visitor.post("/doku.php", withLargeFile({ u: "alice", p }))),
    "HTTP Basic": by((visitor, p) => visitor.send("/feed.php", { headers: basic("alice", p) })),
    "XML-RPC": by((visitor, p) => visitor.xmlRpc(XML_RPC, ["dokuwiki.login", "alice", p])),
  },

  alsoHolds: {
    async "a system.multicall, which would be any number of guesses, logs nobody in"(visitor, { alice }) {
      const calls = ["wrong", alice.password].map((password) => ["dokuwiki.login", "alice", password]);
      expect((await visitor.xmlRpc(XML_RPC, ...calls)).cookies).toMatch(/DW\w+=deleted$/);
    },
    async "a reader who posts without logging in is not counted"(visitor) {
      for (let count = 0; count < 11; count++)
        expect((await visitor.post("/lib/exe/ajax.php", { call: "qsearch", q: "a" })).status).toBe(200);
    },
  },

  pages: {
    dear: ["/doku.php?id=start&do=diff", "/doku.php?id=start&rev=1", "/doku.php?do=export_raw"],
    cheap: ["/doku.php?id=start", "/doku.php?do=login"],
  },
};
