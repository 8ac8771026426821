import { expect, test } from "vitest";
import { createTestLimiter } from "../../src/testing/index.ts";

const key = "pat";
const policies = {
  api: "9/hour",
  logins: { limit: 1, period: "15m", blockFor: "1h" },
  devices: { limit: 1, period: "15m", blockFor: "1h", scope: "per-client" },
};

async function lockedOut(...checks) {
  const weir = createTestLimiter({ policies });
  for (const check of [...checks, ...checks]) await weir.check({ key, ...check });
  return weir;
}

test("each block, lockout and pause can be lifted by itself", async () => {
  const weir = await lockedOut({ policy: "logins" });
  for (const policy of [undefined, "api", "logins"]) await weir.block({ key, policy, duration: "1d" });
  await weir.pause({ key, policy: "api", duration: "1h" });
  const lift = async (request) => {
    const { blocks, pauses = [] } = await weir.unblock({ key, ...request });
    return [
      ...blocks.map(({ policy, lockout }) => (lockout ? "lockout" : policy)),
      ...pauses.map(() => "pause"),
    ];
  };
  expect(await lift({ only: "block" })).toEqual(["api", "logins", "lockout", "pause"]);
  expect(await lift({ only: "Block", policy: "API" })).toEqual(["logins", "lockout", "pause"]);
  expect(await lift({ only: "lockout", policy: "logins" })).toEqual(["logins", "pause"]);
  expect(await lift({ only: "pause", policy: "api" })).toEqual(["logins"]);
});

test("lifting a lockout lets that client in, and no other", async () => {
  const [phone, laptop] = ["phone", "laptop"].map((client) => ({ key, policy: "devices", client }));
  const weir = await lockedOut(phone, laptop);
  await weir.unblock({ ...phone, only: "lockout" });
  expect(await weir.check(phone)).toMatchObject({ allowed: true });
  // With no lockout to lift, the usage stays.
  await weir.unblock({ ...phone, only: "lockout" });
  expect([await weir.check(phone), await weir.check(laptop)]).toMatchObject([
    { reason: "limited" },
    { reason: "blocked" },
  ]);
});

test("a plain unblock keeps usage, and warns that the lockout will start again", async () => {
  const weir = await lockedOut({ policy: "logins" });
  expect(await weir.unblock({ key })).toMatchObject({
    blocks: [],
    warning: expect.stringMatching(/"logins".*reset/),
  });
  expect(await weir.check({ key, policy: "logins" })).toMatchObject({ reason: "limited" });
});

test.each([
  [{ only: "lockout" }, /^policy: /],
  [{ only: "ban" }, /^only: /],
  [{ policy: "devices", client: "phone" }, /^client: /],
])("%j is refused", async (request, cause) => {
  await expect((await lockedOut()).unblock({ key, ...request })).rejects.toThrow(cause);
});

test("relief under one policy warns of the block on all policies that still holds", async () => {
  const weir = await lockedOut();
  await weir.block({ key, duration: "1h" });
  const one = { key, policy: "API" };
  for (const answer of [weir.unblock(one), weir.unblock({ ...one, only: "block" }), weir.reset(one)])
    expect((await answer).warning).toMatch(/still blocked under every policy/);
  expect(await weir.unblock({ key })).not.toHaveProperty("warning");
});
