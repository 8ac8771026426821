import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { freePort, HOST } from "../../harness/apps/installation.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { weirHere } from "../cli/in-process.ts";
import { newAddress, Refusal, Visitor } from "./visitor.ts";

/** The vars that `weir init --app NAME` writes. */
export async function presetVars(name) {
  const cwd = await mkdtemp(join(tmpdir(), "weir-preset-"));
  try {
    await weirHere(["init", "--app", name], { cwd });
    return parse(await readFile(join(cwd, "wrangler.toml"), "utf8")).vars;
  } finally {
    await rm(cwd, { recursive: true });
  }
}

/** Runs Weir with these vars, on a port that was chosen beforehand so that the applications could be told it. */
export async function startWeir(port, vars) {
  // The deadline is generous, so that a loaded machine cannot turn a decision into a degraded one.
  const worker = await weir({ ...vars, SETTINGS: { ...vars.SETTINGS, timeout: "30s" } });
  return Runtime.startWithoutDisk({ ...worker, unsafeDirectSockets: [{ host: HOST, port }] });
}

/** Starts an application behind Weir, and fills `site` in. Resolves to a function that stops both. */
export async function startSite(site, start, vars) {
  const port = await freePort();
  site.url = `http://${HOST}:${port}`;
  site.app = await start(site.url);
  site.runtime = await startWeir(port, { ...vars, ORIGIN: site.app.url }).catch(async (error) => {
    await site.app.stop();
    throw error;
  });
  return () => Promise.all([site.runtime.stop(), site.app.stop()]);
}

export const times = (count, value) => Array(count).fill(value);

/**
 * One login by a client with no cookies, which ends "in", "out" or "refused". A way in has
 * `logIn(visitor, secret, user, app)`, which says whether the application let the visitor in. The right secret is
 * alice's password, unless the way has a `secret(app)`.
 */
export async function attempt(site, way, ip, { password, user } = {}) {
  const secret = password ?? way.secret?.(site.app) ?? site.app.alice.password;
  try {
    return (await way.logIn(new Visitor(site.url, ip), secret, user, site.app)) ? "in" : "out";
  } catch (error) {
    if (error instanceof Refusal) return "refused";
    throw error;
  }
}

/** As long as a token, and of its signs, so that no application turns it down unchecked. */
export const guess = (number) => ({ password: String(number).padStart(40, "a") });

/** Tests a way in, which allows so many `guesses`. Its `spellings` are other names that lead to alice's account. */
export function testWay(site, name, way) {
  const { guesses = 10, spellings = [] } = way;
  test(`by ${name}, right passwords are not counted, and wrong ones stop after ${guesses}`, async () => {
    await way.prepare?.(site);
    const ip = newAddress();
    const tries = [
      {},
      ...Array.from({ length: guesses - 1 }, (_, at) => guess(at)),
      {},
      guess(10),
      guess(11),
      {},
    ];
    const outcomes = [];
    for (const account of tries) outcomes.push(await attempt(site, way, ip, account));
    expect(outcomes).toEqual(["in", ...times(guesses - 1, "out"), "in", "out", "refused", "refused"]);

    for (const user of spellings) {
      const fromBoth = [
        await attempt(site, way, newAddress(), { user }),
        await attempt(site, way, ip, { user }),
      ];
      expect(fromBoth).toEqual(["in", "refused"]);
    }
    if (spellings.length > 0) expect(await attempt(site, way, ip, site.app.bob)).toBe("in");
  });
}
