import { createLimiter, KeyObject as WeirKeyObject } from "../../src/index.ts";
import app from "./middleware.ts";

/*
 * The middleware on a clock that moves 10 ms with each command, and at no other time. Every grant is
 * then an entry of its own and pushes exactly one out of the window, so a log stays as full at any speed.
 * It replaces `Date.now` and uses only the public API, so that it can be built on any commit's source.
 */

/** Far enough ahead that no alarm comes due. */
let clockMs = Date.UTC(2100, 0);
Date.now = () => clockMs;

/** Weir reads the clock once for each call, so this hands it the commands of a call one at a time. */
export class KeyObject extends WeirKeyObject {
  override async run(commandsJson: string): Promise<string> {
    const replies = (JSON.parse(commandsJson) as unknown[]).map((command) => {
      clockMs += 10;
      return super.run(JSON.stringify([command]));
    });
    return JSON.stringify((await Promise.all(replies)).flatMap((json) => JSON.parse(json)));
  }
}

const CHECKS_AT_ONCE = 100;

/** Makes `count` checks, and answers with the decision that the next would get. */
export default app.get("/fill", async ({ env, req }) => {
  const limiter = createLimiter(env.KEYS, { policies: env.POLICIES, timeout: "30s" });
  const check = { policy: "bench", key: req.query("key") ?? "" };
  for (let left = Number(req.query("count")); left > 0; left -= CHECKS_AT_ONCE) {
    await Promise.all(Array.from({ length: Math.min(left, CHECKS_AT_ONCE) }, () => limiter.check(check)));
  }
  return Response.json(await limiter.peek(check));
});
