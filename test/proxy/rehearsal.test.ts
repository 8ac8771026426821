import { parse } from "smol-toml";
import { expect, onTestFinished, test, vi } from "vitest";
import page from "../../docs/recipes.md?raw";
import { parseConfig } from "../../src/config/config.ts";
import { rehearse } from "../../src/proxy/rehearsal.ts";
import shipped from "../../wrangler.toml?raw";
import { recipesIn } from "../support/recipe.ts";

const sites = { "the shipped file": parse(shipped).vars, ...recipesIn(page) };

test.each(Object.keys(sites))("under %s, a rehearsal makes no call, timer or line of log", async (name) => {
  const origin = { fetch: vi.fn() };
  const config = parseConfig(sites[name], { origin });
  const effects = [
    origin.fetch,
    vi.spyOn(globalThis, "fetch"),
    vi.spyOn(globalThis, "setTimeout"),
    vi.spyOn(console, "info"),
    vi.spyOn(console, "error"),
  ];
  onTestFinished(() => vi.restoreAllMocks());
  await rehearse(config);
  await scheduler.wait(0);
  expect(effects.flatMap(({ mock }) => mock.calls)).toEqual([]);
});

test("a rehearsal of the shipped file reaches the origin's answer, and the key's object", async () => {
  const config = parseConfig(sites["the shipped file"], { origin: "https://origin.example.com" });
  const [append, parseJson] = [vi.spyOn(Headers.prototype, "append"), vi.spyOn(JSON, "parse")];
  onTestFinished(() => vi.restoreAllMocks());
  await rehearse(config);
  await scheduler.wait(0);
  expect(append).toHaveBeenCalledWith("Set-Cookie", expect.stringContaining("weir-pass=regular"));
  expect(append).toHaveBeenCalledWith("RateLimit", expect.stringContaining('"visitors";a=299'));
  expect(parseJson).toHaveBeenCalledWith(expect.stringContaining('"allowances"'));
});

test("under a table with no entry for every host, a rehearsal still reaches an origin's answer", async () => {
  const origin = { "a.example": "https://origin.example.com", "b.example": "zone" };
  const append = vi.spyOn(Headers.prototype, "append");
  onTestFinished(() => vi.restoreAllMocks());
  await rehearse(parseConfig(sites["the shipped file"], { origin }));
  expect(append).toHaveBeenCalledWith("Set-Cookie", expect.stringContaining("weir-pass=regular"));
});
