import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { parse as parseToml } from "smol-toml";
import { expect, test } from "vitest";
import { ROOT } from "../../harness/bundle.ts";
import { folderWith } from "../support/access-log.ts";
import { weirHere } from "./in-process.ts";

const read = (path) => readFileSync(path, "utf8");
const sourceIn = (path) => JSON.parse(read(path)).dependencies["edge-weir"];
const findingsIn = async (cwd) => JSON.parse((await weirHere(["check", "--json"], { cwd })).stdout);

test("a new folder gets a project with the shipped limits, which passes check", async () => {
  const at = folderWith({});
  const { stdout, exitCode } = await weirHere(["init", "sites/My Weir"], { cwd: at() });
  expect([exitCode, stdout]).toEqual([
    0,
    expect.stringContaining("cd 'sites/My Weir'\n  npm install\n  npm start"),
  ]);

  const folder = at("sites/My Weir");
  expect(readdirSync(folder).sort()).toEqual([".gitignore", "package.json", "worker.ts", "wrangler.toml"]);
  const { build: _, ...shipped } = parseToml(read(join(ROOT, "wrangler.toml")));
  expect(parseToml(read(join(folder, "wrangler.toml")))).toEqual({
    ...shipped,
    name: "my-weir",
    main: "worker.ts",
  });
  expect(JSON.parse(read(join(folder, "package.json")))).toMatchObject({
    name: "my-weir",
    scripts: { start: "weir dev", deploy: "weir deploy" },
    dependencies: { "edge-weir": `file:${resolve(ROOT)}` },
  });
  expect(await findingsIn(folder)).toMatchObject({
    rules: ["everything", "usual logins"],
    warnings: [expect.stringContaining("No ORIGIN")],
  });
});

test.each(["wrangler.toml", "wrangler.json", "wrangler.jsonc", "worker.ts"])(
  "nothing is written beside a %s",
  async (name) => {
    const at = folderWith({ [name]: "mine" });
    const { stderr, exitCode } = await weirHere(["init"], { cwd: at() });
    expect([exitCode, stderr]).toEqual([1, expect.stringContaining(`${name} exists already`)]);
    expect([readdirSync(at()), read(at(name))]).toEqual([[name], "mine"]);
  },
);

test("a package.json and a link are left as they are, with what to do instead", async () => {
  const at = folderWith({ "package.json": "{}" });
  symlinkSync(at("elsewhere"), at(".gitignore"));
  const { stdout } = await weirHere(["init", "--from", "github:me/weir"], { cwd: at() });
  expect(stdout).toMatch(
    /^Wrote wrangler\.toml, worker\.ts\.\nLeft your package\.json.*npm install edge-weir@github:me\/weir /s,
  );
  expect([read(at("package.json")), existsSync(at("elsewhere"))]).toEqual(["{}", false]);
});

test.each([
  ["git+https://example.com/weir.git#v1", "new", () => "git+https://example.com/weir.git#v1"],
  ["https://example.com/weir.tgz", "new", () => "https://example.com/weir.tgz"],
  ["weir.tgz", "new", (at) => `file:${at("weir.tgz")}`],
  ["file:./weir.tgz", "new", (at) => `file:${at("weir.tgz")}`],
  ["./weir.tgz", ".", () => "file:weir.tgz"],
])("--from %s is a source that npm finds from the folder %j", async (from, folder, source) => {
  const at = folderWith({ "weir.tgz": "" });
  const { stdout } = await weirHere(["init", folder, "--from", from, "--json"], { cwd: at() });
  expect(JSON.parse(stdout)).toMatchObject({ written: expect.arrayContaining(["package.json"]), kept: [] });
  expect(sourceIn(at(`${folder}/package.json`))).toBe(source(at));
});

test("--config takes the place of the shipped limits", async () => {
  const at = folderWith({
    "limits.toml": '[vars.POLICIES]\ntwo = "2/hour"\n[[vars.RULES]]\npolicy = "two"\n',
  });
  await weirHere(["init", "new", "--config", "limits.toml"], { cwd: at() });
  expect(await findingsIn(at("new"))).toMatchObject({
    fragment: false,
    policies: [{ name: "two" }],
    rules: [0],
    warnings: [expect.stringContaining("No ORIGIN")],
  });
  expect(parseToml(read(at("new/wrangler.toml"))).vars.SETTINGS).toEqual({
    rewriteHost: true,
    overload: true,
  });
});

test.each([
  [["new", "--from", "gone.tgz"], 1, "gone.tgz does not exist"],
  [["new", "--from", " "], 2, "--from: expected"],
  [["new", "--config", "bad.toml"], 1, "bad.toml: RULES[0].policy:"],
  [
    ["new", "--app", "drupal"],
    2,
    'one of django, dokuwiki, gitea, jupyterlab, mediawiki, wordpress, got "drupal"',
  ],
  [["new", "--app", "../wrangler"], 2, "--app: expected one of"],
  [["new", "--app", ""], 2, "--app: expected one of"],
  [["new", "--app", "gitea", "--app", "django"], 2, "--app: expected one application"],
  [["new", "--app", "gitea", "--config", "bad.toml"], 2, "cannot be used with option '-c, --config"],
  [["bad.toml"], 1, "expected a folder, got a file"],
])("%j fails before anything is written", async (args, code, message) => {
  const at = folderWith({ "bad.toml": '[[vars.RULES]]\npolicy = "none"' });
  const { stderr, exitCode } = await weirHere(["init", ...args], { cwd: at() });
  expect([exitCode, stderr]).toEqual([code, expect.stringContaining(message)]);
  expect(readdirSync(at())).toEqual(["bad.toml"]);
});

const APPS = ["django", "dokuwiki", "gitea", "jupyterlab", "mediawiki", "wordpress"];

test.each(APPS)("--app %s writes its preset whole, comments and all, and that passes check", async (app) => {
  const at = folderWith({});
  await weirHere(["init", "--app", app], { cwd: at() });
  const preset = read(join(ROOT, `presets/${app}.toml`));
  const written = read(at("wrangler.toml"));
  expect(written).toContain(preset.replaceAll(" docs/", " node_modules/edge-weir/docs/"));
  expect(parseToml(written).vars).toEqual(parseToml(preset).vars);
  expect(await findingsIn(at())).toMatchObject({
    fragment: false,
    warnings: [expect.stringContaining("No ORIGIN")],
  });
});

test("presets can be combined, since they agree on their settings and on what each name means", () => {
  const presets = APPS.map((app) => parseToml(read(join(ROOT, `presets/${app}.toml`))).vars);
  const policies = Object.assign({}, ...presets.map(({ POLICIES }) => POLICIES));
  for (const { SETTINGS, POLICIES } of presets) {
    expect(SETTINGS).toEqual(parseToml(read(join(ROOT, "wrangler.toml"))).vars.SETTINGS);
    expect(policies).toMatchObject(POLICIES);
  }
  const names = presets.flatMap(({ RULES }) => RULES.map(({ name }) => name));
  expect(names).toEqual([...new Set(names)]);
});

test.each([
  ["WordPress", "wordpress"],
  [" Jupyter Lab ", "jupyterlab"],
  ["MEDIA-WIKI", "mediawiki"],
])("--app %j is %s", async (typed, app) => {
  const at = folderWith({});
  await weirHere(["init", "--app", typed], { cwd: at() });
  expect(parseToml(read(at("wrangler.toml"))).vars.RULES[0].name).toBe(app);
});
