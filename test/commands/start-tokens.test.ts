import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startDev } from "../../harness/dev.ts";
import { bearing, sign } from "../support/tokens.ts";
import { configure, npmStart, readAs, SHIPPED, scratchFolder } from "./npm-run.ts";

const SECRET = "hush:0123456789=0123456789 0123456789";
const SECRETS = { JWT_SECRET: SECRET, READ_TOKEN: "hush-read-token", ALERT_URL: "http://127.0.0.1:9/hush" };
const TOML = `${SHIPPED}\n[[vars.RULES]]\npolicy = "visitors"\nkey = "jwt:sub"\nonMissingKey = "reject"\n`;

test.each(["dev", "deploy"])(
  "%s refuses JWT_SECRET among the vars, and does not show it",
  async (command) => {
    await expect(readAs(command, ["--var", "JWT_SECRET:hush"])).rejects.toThrow(
      /^(?!.*hush).*vars.JWT_SECRET: a signing key is a secret/,
    );
  },
);

test("a start stops if nothing can verify a rule's tokens", async () => {
  await expect(startDev(configure(TOML))).rejects.toThrow("or the secret JWT_SECRET");
});

test("JWT_SECRET may be in .dev.vars", async () => {
  const flags = configure(TOML, { ".dev.vars": "JWT_SECRET=hush" });
  expect((await readAs("dev", flags)).vars.JWT_SECRET).toBe("hush");
});

test("npm start passes secrets on, and they are in no log and not in the list of processes", async () => {
  const logs = scratchFolder();
  const run = await npmStart(configure(TOML), { ...SECRETS, WRANGLER_LOG_PATH: logs });
  const token = await sign({ sub: "pat" }, new TextEncoder().encode(SECRET), { alg: "HS256" });
  const statusOf = async (token) => (await fetch(run.url, { headers: bearing(token) })).status;
  expect([await statusOf(token), await statusOf("junk")]).toEqual([200, 400]);
  expect((await fetch(`${run.url}/_weir/metrics`, { headers: bearing(SECRETS.READ_TOKEN) })).status).toBe(
    200,
  );
  const commands = (await run.survivors()).join("\n");
  expect(commands).toMatch(/main\.ts dev.*workerd/s);
  expect(commands).not.toContain("hush");
  const logged = readdirSync(logs).map((file) => readFileSync(join(logs, file), "utf8"));
  expect(logged.join()).toContain("JWT_SECRET");
  expect(`${run.output} ${logged}`.match(/.{0,60}hush.{0,20}/g)).toBeNull();
});
