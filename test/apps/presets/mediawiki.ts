import { expect } from "vitest";
import { startMediaWiki } from "../../../harness/apps/mediawiki.ts";
import { expectPictureAt, PICTURE, submit } from "../visit.ts";
import { withLargeFile } from "../visitor.ts";

const FORM = "/index.php?title=Special:UserLogin";

async function tokenFor(visitor, type) {
  const { text } = await visitor.send(`/api.php?action=query&meta=tokens&type=${type}&format=json`);
  return JSON.parse(text).query.tokens[`${type}token`];
}
const call = async (visitor, fields) => JSON.parse((await visitor.post("/api.php?format=json", fields)).text);

async function logInByApi(visitor, lgpassword, lgname = "alice", encode = (fields) => fields) {
  const fields = { action: "login", lgname, lgpassword, lgtoken: await tokenFor(visitor, "login") };
  return (await call(visitor, encode(fields))).login.result === "Success";
}
/** The API repeats `requestid`, so a guesser may fill it with the words of a success. */
const inFormat = (format, requestid = "") => ({
  async logIn(visitor, lgpassword) {
    const fields = {
      action: "login",
      lgname: "alice",
      lgpassword,
      lgtoken: await tokenFor(visitor, "login"),
    };
    const { cookies } = await visitor.post(`/api.php?${format}`, { ...fields, requestid });
    return cookies.includes("UserID=1");
  },
});
const logInByForm = async (visitor, wpPassword, wpName = "alice") =>
  (await visitor.submit(FORM, { wpName, wpPassword })).status === 302;

export const mediawiki = {
  start: startMediaWiki,

  async work(page, { app }) {
    await page.goto(FORM);
    await page.locator("[name=wpName]").fill(app.alice.user);
    await page.locator("[name=wpPassword]").fill(app.alice.password);
    await submit(page, page.locator("#wpLoginAttempt"));

    await page.goto("/index.php?title=Notes&action=edit");
    await page.locator("#wpTextbox1").fill("Down the hole");
    await submit(page, page.locator("#wpPreview"));
    await submit(page, page.locator("#wpSave"));
    expect(await page.locator("#mw-content-text").innerText()).toContain("Down the hole");

    await page.goto("/index.php/Special:Upload");
    await page.locator("#wpUploadFile").setInputFiles(PICTURE);
    await submit(page, page.locator("[name=wpUpload]"));
    await expectPictureAt(page, await page.locator(".fullMedia a").getAttribute("href"));
  },

  ways: {
    "the form": { logIn: logInByForm },
    "the form, named in the body with the password in the query": {
      async logIn(visitor, password) {
        const fields = { ...(await visitor.hiddenFields(FORM)), wpName: "alice" };
        return (await visitor.post(`/index.php?wpPassword=${password}`, fields)).status === 302;
      },
    },
    "the form, with its token in the query": {
      async logIn(visitor, wpPassword) {
        const { wpLoginToken, ...fields } = await visitor.hiddenFields(FORM);
        const path = `${FORM}&${new URLSearchParams({ wpLoginToken })}`;
        return (await visitor.post(path, { ...fields, wpName: "alice", wpPassword })).status === 302;
      },
    },
    "the form, while logged in": {
      async logIn(visitor, wpPassword, _user, { alice }) {
        await logInByForm(visitor, alice.password);
        return (
          (await visitor.submit(`${FORM}&force=ChangeEmail`, { wpName: "Alice", wpPassword })).status === 302
        );
      },
    },
    "action=login": { logIn: (visitor, password) => logInByApi(visitor, password) },
    "action=login, while logged in": {
      logIn: async (visitor, password, _user, { alice }) =>
        (await logInByApi(visitor, alice.password)) && logInByApi(visitor, password),
    },
    "action=login, in a large upload": {
      logIn: (visitor, password) => logInByApi(visitor, password, "alice", withLargeFile),
    },
    "action=login, answered in PHP's format": inFormat("format=php", '";s:6:"result";s:7:"Success";'),
    "action=login, answered as a page": inFormat("", '"result": "Success"'),
    "a bot password": {
      secret: ({ bot }) => bot.password,
      logIn: (visitor, password, _user, { bot }) => logInByApi(visitor, password, bot.user),
    },
    "action=clientlogin": {
      async logIn(visitor, password) {
        const fields = { action: "clientlogin", username: "alice", password, loginreturnurl: visitor.url };
        const answer = await call(visitor, { ...fields, logintoken: await tokenFor(visitor, "login") });
        return answer.clientlogin.status === "PASS";
      },
    },
  },

  alsoHolds: {
    async "signing up is not counted, nor is a slip in that form"(visitor, _app, guesses) {
      const signUp = (retype) =>
        visitor.submit("/index.php?title=Special:CreateAccount", {
          wpName: "Carol",
          wpPassword: "three-ghosts-1843",
          retype,
        });
      expect((await signUp("two-ghosts-1843")).text).toContain("do not match");
      expect((await signUp("three-ghosts-1843")).cookies).toContain("UserName=Carol");
      expect(await guesses()).toBe(0);
    },
    async "a password that is left for the next request counts"(visitor, { alice }, guesses) {
      const fields = { ...(await visitor.hiddenFields(FORM)), wpName: "alice", wpPassword: alice.password };
      await visitor.send(
        `/index.php?${new URLSearchParams({ ...fields, title: "Special:UserLogin/return" })}`,
      );
      expect([(await visitor.send(FORM)).cookies, await guesses()]).toEqual([
        expect.stringContaining("UserID=1"),
        1,
      ]);
    },
    async "a login in XML, in two calls, and the check of a new password are not counted"(
      visitor,
      { alice },
      guesses,
    ) {
      const inXml = async (fields) => (await visitor.post("/api.php?format=xml", fields)).text;
      const login = { action: "login", lgname: "alice", lgpassword: alice.password };
      const [, lgtoken] = / token="(.*?)"/.exec(await inXml(login));
      expect(await inXml({ ...login, lgtoken })).toContain("Success");
      expect(await inXml({ action: "validatepassword", password: "a" })).toContain("validity");
      expect(await guesses()).toBe(0);
    },
    async "large uploads to the API, and large previews, are not counted"(visitor, { alice }, guesses) {
      await logInByApi(visitor, alice.password);
      const token = await tokenFor(visitor, "csrf");
      const chunk = { action: "upload", filename: "Large.png", stash: 1, offset: 0, filesize: 5e6, token };
      expect((await call(visitor, withLargeFile(chunk, "chunk"))).upload.result).toBe("Continue");
      const asXml = await visitor.post("/api.php?format=xml", withLargeFile(chunk, "chunk"));
      expect(asXml.text).toContain('result="Continue"');
      const preview = withLargeFile({ wpTextbox1: "Hello", wpPreview: 1, wpEditToken: token });
      expect((await visitor.post("/index.php?title=Draft&action=submit", preview)).status).toBe(200);
      const unwelcome = withLargeFile(
        { wpDestFile: "Large.txt", wpEditToken: token, wpUpload: 1 },
        "wpUploadFile",
      );
      expect((await visitor.post("/index.php/Special:Upload", unwelcome)).status).toBe(200);
      expect(await guesses()).toBe(0);
    },
  },

  pages: {
    dear: ["/index.php?title=A&action=history", "/index.php?diff=2&oldid=1", "/wiki/Special:WhatLinksHere/A"],
    cheap: ["/index.php/Main_Page", FORM, "/wiki/Special:UserLogin", "/load.php?modules=startup"],
  },
};
