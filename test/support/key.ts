import { parse } from "../../src/config/parse.ts";
import { partialRate, readRate } from "../../src/config/rate.ts";
import { execute } from "../../src/engine/execute.ts";
import { KeyState } from "../../src/engine/key-state.ts";
import { unwrap } from "../../src/error.ts";
import "./watch-engine.ts";

export const rateOf = (stated) => readRate(parse(partialRate, stated), "token-bucket");

/** One key's state in memory, with one policy and a clock that is set by hand. */
export class Key {
  state = new KeyState(Math.random);
  nowMs = 0;
  rate;
  partial;

  constructor(rate) {
    this.partial = "period" in rate ? parse(partialRate, rate) : rate;
    this.rate = readRate(this.partial, "token-bucket");
  }

  at(nowMs) {
    this.nowMs = nowMs;
    return this;
  }

  run(command) {
    return unwrap(execute(this.state, { policy: "p", rate: this.rate, ...command }, this.nowMs));
  }

  checkAll(checks, options = {}) {
    const complete = checks.map((asked) => ({ policy: "p", rate: this.rate, cost: 1, ...asked }));
    return this.run({ op: "check", checks: complete, wantsGrants: true, ...options }).decisions;
  }

  check(cost = 1, asked = {}) {
    return this.checkAll([{ cost, ...asked }])[0];
  }

  peek(cost = 1, asked = {}) {
    return this.checkAll([{ cost, ...asked }], { peek: true })[0];
  }

  refund({ grant }, permits = grant.permits) {
    this.run({ op: "handIn", refund: [{ ...grant, permits }], keep: [] });
    return this;
  }

  get remaining() {
    return this.peek(0).remaining;
  }
}
