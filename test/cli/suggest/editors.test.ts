import { expect, test } from "vitest";
import { tomlOf } from "../../../src/cli/suggest/toml.ts";
import { times } from "../../support/access-log.ts";
import { ordinaryDay, SITES } from "./sites.ts";
import { replayUnder, run } from "./support.ts";

const DAY = ordinaryDay(SITES.shop, 1, { visitors: 200 });
const EDITOR = "198.51.100.7";
const posting = (address, target, count, everyMs, fields = {}) =>
  times(count, (at) => ({ ms: at * everyMs, address, method: "POST", target, ...fields }));
const guessing = (target, fields = {}) => posting("203.0.113.9", target, 900, 1000, fields);
const inWordPress = { referer: "https://example.com/wp-admin/post.php?post=7&action=edit" };
const HEARTBEATS = posting(EDITOR, "/wp-admin/admin-ajax.php", 200, 10_000, inWordPress);
/** WordPress's editor, opened with an empty cache. */
const OPENING = times(250, (at) => ({ ms: 0, address: EDITOR, target: `/wp-includes/js/${at}.js` }));

test.each([
  ["heartbeats", HEARTBEATS],
  ["REST saves", posting(EDITOR, "/wp-json/wp/v2/posts/7/autosaves", 90, 10_000)],
  ["REST saves with plain permalinks", posting(EDITOR, "/?rest_route=%2Fwp%2Fv2%2Fposts%2F7", 90, 10_000)],
  ["MediaWiki's previews", posting(EDITOR, "/wiki/Cats?action=submit", 60, 15_000)],
  [
    "DokuWiki's drafts",
    posting(EDITOR, "/lib/exe/ajax.php", 60, 15_000, { referer: "https://example.com/a?do=edit" }),
  ],
  ["a notebook's saves", posting(EDITOR, "/api/contents/a.ipynb", 90, 10_000, { method: "PUT" })],
  ["a logged user's calls", posting(EDITOR, "/graphql", 2000, 100, { user: "pat" })],
])("an editor's %s pass what is proposed, and a guesser is still stopped", async (_what, work) => {
  const suggestion = await run([...DAY, ...OPENING, ...work, ...guessing("/wp-login.php", inWordPress)]);
  expect(tomlOf(suggestion)).toContain("# Editors worked from 1 address, and a replay refused none");
  expect(suggestion.vars.RULES.map(({ name }) => name)).toEqual(["site", "wp-login"]);
  const { topRefused } = await replayUnder(suggestion.vars, [
    ...OPENING,
    ...work,
    ...guessing("/wp-login.php"),
  ]);
  expect(topRefused).toMatchObject([{ key: "ip:203.0.113.9", count: 890 }]);
});

test("a log in which no editor worked leaves room for one", async () => {
  const { vars, editors, warnings } = await run([
    ...DAY,
    { ms: 0, target: "/wp-content/themes/a/style.css" },
    ...guessing("/wp-admin/admin-ajax.php", { status: 401 }),
  ]);
  expect([editors, warnings]).toEqual([0, [expect.stringMatching(/admin-ajax.php gets no rule.*editors/)]]);
  expect((await replayUnder(vars, [...OPENING, ...HEARTBEATS])).refused).toBe(0);
});

test("a wiki's logins are limited apart from the edits at the same path", async () => {
  const previews = posting(EDITOR, "/index.php?title=Cats&action=submit", 60, 15_000);
  const guesses = guessing("/index.php?title=Special%3AUserLogin&returnto=Cats");
  const { vars } = await run([...DAY, ...guesses]);
  const { topRefused } = await replayUnder(vars, [...previews, ...guesses]);
  expect(topRefused).toMatchObject([{ key: "ip:203.0.113.9", count: 890 }]);
});

test("a path that is hammered and that an editor uses gets a limit with room for the editor", async () => {
  const work = posting(EDITOR, "/search", 50, 10_000, { user: "pat" });
  const { proposals } = await run([...DAY, ...work, ...guessing("/search")]);
  expect(proposals[1]).toMatchObject({ policy: { limit: 100 }, refusedAddresses: 1, refused: 800 });
});

test.each([
  ["a name that was refused", "/private", { user: "admin", status: 401 }],
  ["a name that nobody checked", "/xmlrpc.php", { user: "admin" }],
  ["a redirect to HTTPS", "/posts/7/edit", { status: 301 }],
])("%s makes no editor", async (_what, target, fields) => {
  const { editors, proposals } = await run([...DAY, ...guessing(target, fields)]);
  expect([editors, proposals[1].refused]).toEqual([0, 890]);
});

test("a rule that refuses an editor in the replay is withdrawn", async () => {
  // A rule for a script covers the paths under it, on which nobody was measured.
  const work = posting(EDITOR, "/app.php/notes/7", 25, 10_000, { user: "pat" });
  const { vars, warnings } = await run([...DAY, ...work, ...guessing("/app.php")]);
  expect(vars.RULES).toHaveLength(1);
  expect(warnings).toEqual([expect.stringMatching(/POST \/app.php.*refused an editor/)]);
});
