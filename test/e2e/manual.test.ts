import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bundle } from "../../harness/bundle.ts";
import { Runtime } from "../../harness/runtime.ts";

const read = (path) => readFileSync(path, "utf8");
const PACKED = ["README.md", ...JSON.parse(read("package.json")).files];
const DOCS = readdirSync("docs").filter((name) => name.endsWith(".md"));
const PAGES = ["README.md", "CHANGELOG.md", ...DOCS.map((name) => `docs/${name}`)];

const proseOf = (page) => read(page).replace(/^```.*?^```/gms, "");
const anchorsOf = (page) =>
  Array.from(proseOf(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each(PAGES)("each link in %s leads to something in the package", (page) => {
  const links = Array.from(proseOf(page).matchAll(/\]\((?!https:)([^)]+)\)/g), ([, link]) => link);
  const dead = links.filter((link) => {
    const [path, anchor] = link.split("#");
    const target = path ? join(dirname(page), path) : page;
    const isPacked = PACKED.includes(target.split("/")[0]) && existsSync(target);
    return !isPacked || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(dead).toEqual([]);
});

test("each file that the page on how it works names is there", () => {
  const paths = Array.from(
    read("docs/how-it-works.md").matchAll(/`([\w/-]+\/[\w.-]+\.ts)`/g),
    ([, path]) => path,
  );
  expect(paths.length).toBeGreaterThan(20);
  expect(paths.filter((path) => !existsSync(path) && !existsSync(`src/${path}`))).toEqual([]);
});

const codeIn = (page) => Array.from(read(page).matchAll(/```ts\n(.*?)```/gs), ([, code]) => code);

async function start(source) {
  const durableObjects = { KEYS: { className: "KeyObject", useSQLite: true } };
  const runtime = await Runtime.start({ name: "app", script: await bundle({ source }), durableObjects });
  onTestFinished(() => runtime.stop());
  return runtime.url;
}

test("the README's Hono app limits each address", async () => {
  const url = await start(codeIn("README.md")[0]);
  const response = await fetch(url, { headers: { "CF-Connecting-IP": "192.0.2.7" } });
  expect(await response.text()).toBe("Hello");
  expect(response.headers.get("RateLimit")).toMatch(/^"visitors";a=99;/);
});

test("the page on metering goes from sign-up to an invoice that comes once", async () => {
  const [app, ...steps] = codeIn("docs/metering.md");
  const invoice = steps.pop();
  const url = await start(`${app}
    let nowMs = Date.UTC(2100, 0, 10);
    Date.now = () => nowMs;
    app.get("/", async (c) => { ${steps.join("")} return c.json({ revoked, plan, used, remaining }); });
    app.get("/tomorrow", async (c) => { nowMs += 86_400_000; ${invoice} return c.json(lines); });`);
  const get = async (path) => (await fetch(url + path)).json();
  expect(await (await fetch(`${url}/v1/7/hello`)).text()).toBe("Hello");
  expect(await get("/")).toEqual({ revoked: 50_000, plan: "pro", used: 321, remaining: 1_000_000 - 321 });
  const invoices = [];
  for (let day = 0; day < 30; day++) invoices.push(...(await get("/tomorrow")));
  expect(invoices).toMatchObject([{ key: "org:7", plan: "pro", used: 321, endsAtMs: Date.UTC(2100, 0, 31) }]);
});
