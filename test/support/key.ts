import { parse } from "../../src/config/parse.ts";
import { rateDraft, readRate } from "../../src/config/rate.ts";
import { execute } from "../../src/engine/execute.ts";
import { KeyState } from "../../src/engine/key-state.ts";
import { MemoryIdTable } from "../../src/engine/memory-id-table.ts";
import { unwrap } from "../../src/error.ts";
import "./watch-engine.ts";

export const rateOf = (stated) => readRate(parse(rateDraft, stated), "token-bucket");

/** One key's state in memory, with one policy and a clock that is set by hand. */
export class Key {
  state = new KeyState(new MemoryIdTable(), Math.random);
  nowMs = 0;
  rate;
  draft;

  constructor(rate) {
    this.draft = "period" in rate ? parse(rateDraft, rate) : rate;
    this.rate = readRate(this.draft, "token-bucket");
  }

  at(nowMs) {
    this.nowMs = nowMs;
    return this;
  }

  run(command) {
    return unwrap(execute(this.state, { policy: "p", rate: this.rate, ...command }, this.nowMs));
  }

  checkAll(claims, options = {}) {
    const complete = claims.map((claim) => ({ policy: "p", rate: this.rate, cost: 1, ...claim }));
    return this.run({ op: "check", claims: complete, wantTickets: true, ...options }).verdicts;
  }

  check(cost = 1, claim = {}) {
    return this.checkAll([{ cost, ...claim }])[0];
  }

  peek(cost = 1, claim = {}) {
    return this.checkAll([{ cost, ...claim }], { peek: true })[0];
  }

  refund({ ticket }, permits = ticket.permits) {
    this.run({ op: "release", refund: [{ ...ticket, permits }], keep: [] });
    return this;
  }

  get remaining() {
    return this.peek(0).remaining;
  }
}
