import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../../../sim/random.ts";
import { inParallel } from "../caller.ts";
import type { Findings, Scenario } from "../scenario.ts";
import type { Conditions } from "./conditions.ts";
import { type Count, Customer } from "./customer.ts";
import { auditList } from "./lists.ts";
import { Service } from "./service.ts";

const CUSTOMERS = 200;
/** This holds three whole billing months of every customer, whatever their billing day. */
const DAYS = 122;
/** Every tenth customer is away between these days, which holds a whole month of theirs. */
const [LEAVES_ON_DAY, RETURNS_ON_DAY] = [15, 90];
/** Most customers come for the first time while the object that lists them is down. */
const LIST_IS_BACK_ON_DAY = 20;
const START_MS = Date.UTC(2100, 0, 1);
const [MINUTE_MS, DAY_MS] = [60_000, 86_400_000];
const CONNECTIONS = 16;
/** A late answer's grant is given back once that answer has come. */
const LATE_ANSWERS_MS = 1500;

type Trouble = Conditions["outage"] | "kill -9" | "deploy";
const TROUBLES: Trouble[] = ["kill -9", "down", "answers lost", "down", "deploy", "answers late", "down"];

const EVENTS = [
  "grants",
  "refusals",
  "grants in outages",
  "refusals in outages",
  "settled estimates",
  "repeated settles",
  "repeated charges",
  "calls that got no answer",
  "top-ups",
  "revoked top-ups",
  "changes of plan",
  "changes of billing day",
  "closed windows",
  "closed windows with overage",
  "idle months",
  "days of jobs that crossed a month's end",
  "audits in which top-ups had paid",
];

interface Run {
  service: Service;
  random: Random;
  count: Count;
  findings: Findings;
}

export const ledger: Scenario = {
  title: `${CUSTOMERS} customers' windows, top-ups and lists equal a ledger's, over three billing months`,
  async run(findings, isShort) {
    const seed = Number(process.env.SEED ?? 1);
    const random = new Random(seed);
    const counts = new Map(EVENTS.map((event) => [event, 0]));
    const count: Count = (event) => void counts.set(event, (counts.get(event) ?? 0) + 1);
    const service = await Service.start();
    const run = { service, random, count, findings };
    // Each has its own generator, so that the order in which answers come changes nobody's draws.
    const customers = Array.from(
      { length: CUSTOMERS },
      (_, number) => new Customer(number, service, new Random(random.integer(1, 1e9)), count),
    );
    try {
      await turnTo(run, START_MS, customers);
      await each(customers, (customer) => customer.changePlan(random.pick(["free", "pro"])));
      const calmDays = isShort ? 5 : 1;
      for (let day = 0; day < DAYS && findings.violations.length === 0; day++) {
        const eveningMs = START_MS + (day + 1) * DAY_MS - 10 * MINUTE_MS;
        const renews = ({ account }: Customer) =>
          account.billingDay === new Date(eveningMs + DAY_MS).getUTCDate();
        const share = isShort ? 0.04 : 0.2;
        const isAway = (number: number) => number % 10 === 3 && day >= LEAVES_ON_DAY && day < RETURNS_ON_DAY;
        const active = customers.filter(
          (one, number) => random.chance(renews(one) ? 0.5 : share) && !isAway(number),
        );
        service.isListDown = day < LIST_IS_BACK_ON_DAY;
        const turn = day / (calmDays + 1);
        await liveDay(
          run,
          active,
          eveningMs,
          Number.isInteger(turn) ? TROUBLES[turn % TROUBLES.length] : undefined,
        );
      }
      await turnTo(run, START_MS + (DAYS + 1) * DAY_MS, customers);
      await audit(run, customers);
      await auditLists(run, customers, isShort ? 25 : 4);
    } finally {
      await service.stop();
    }
    for (const [event, times] of counts) findings.require(times > 0, `the run met no ${event}`);
    findings.note(`SEED=${seed}: ${Array.from(counts, ([event, times]) => `${times} ${event}`).join(", ")}`);
  },
};

/** Jobs begin at ten to midnight and end twenty minutes later, which for some customers is in the next month. */
async function liveDay(run: Run, customers: Customer[], eveningMs: number, trouble: Trouble): Promise<void> {
  const { service, random, count, findings } = run;
  await turnTo(run, eveningMs, customers);
  await each(customers, async (customer) => {
    const [changesPlan, buys] = [random.chance(0.1), random.chance(0.2)];
    const [isRefunded, movesDay] = [random.chance(0.1), random.chance(0.04)];
    if (changesPlan) await customer.changePlan(customer.account.plan === "pro" ? "free" : "pro");
    if (buys) await customer.topUp();
    const difference = isRefunded ? await customer.refund() : undefined;
    findings.require(!difference, difference ?? "");
    await customer.checkPlainly(1);
    if (movesDay) await customer.moveBillingDay(eveningMs);
  });

  const isKilled = trouble === "kill -9" || trouble === "deploy";
  const outage = isKilled ? undefined : trouble;
  if (trouble) count(`times ${trouble}`);
  await service.set({ nowMs: eveningMs, outage });
  const jobs = new Map(customers.map((customer) => [customer, customer.drawJobs()]));
  const beginAll = (customer: Customer) =>
    Promise.all((jobs.get(customer) ?? []).map((job) => customer.begin(job)));
  // Without an id, nobody can tell whether a call whose answer is lost has counted.
  const plainChecks = { "answers lost": 0, "answers late": 1, down: 4, "kill -9": 8, deploy: 8, calm: 1 }[
    trouble ?? "calm"
  ];
  await each(customers, (customer) => customer.checkPlainly(plainChecks));
  const beginning = each(customers, beginAll);
  if (isKilled) await sleep(random.integer(5, 40)).then(() => service.kill());
  await beginning;
  if (isKilled) {
    await service.restart(trouble === "deploy");
    await each(customers, beginAll);
  }
  if (outage === "answers lost") {
    // The object may have granted what the Worker then refused. Only a retry can tell, so these are retried.
    for (const job of [...jobs.values()].flat()) if (!job.answer?.allowed) job.answer = undefined;
    await service.set({ nowMs: eveningMs });
    await each(customers, beginAll);
  }
  if (outage === "answers late") await sleep(LATE_ANSWERS_MS);

  // Other outages end after midnight, so what they left owing comes in late, and after some of the settles.
  const morningMs = eveningMs + 20 * MINUTE_MS;
  await service.set({ nowMs: morningMs, alarmsOf: keysOf(customers) });
  await each(customers, async (customer) => {
    const { account } = customer;
    await beginAll(customer);
    for (const used of await Promise.all((jobs.get(customer) ?? []).map((job) => customer.finish(job))))
      account.use(used);
    if (outage) await customer.visitEveryFront();
    const { used } = account;
    account.turnTo(morningMs);
    if (account.used !== used) count("days of jobs that crossed a month's end");
  });
  await audit(run, customers);
}

async function turnTo({ service }: Run, nowMs: number, customers: Customer[]): Promise<void> {
  await service.set({ nowMs, alarmsOf: keysOf(customers) });
  for (const { account } of customers) account.turnTo(nowMs);
}

function audit({ findings, count }: Run, customers: Customer[]): Promise<void> {
  return each(customers, async (customer) => {
    const difference = await customer.audit();
    findings.require(!difference, difference ?? "");
    count("audits");
    if (customer.account.paid > 0) count("audits in which top-ups had paid");
  });
}

async function auditLists({ service, findings, count }: Run, customers: Customer[], everyDays: number) {
  const accounts = customers.map(({ account }) => account);
  for (let day = 0; day <= DAYS; day += everyDays) {
    const difference = await auditList(service, accounts, START_MS + day * DAY_MS);
    findings.require(!difference, difference ?? "");
    count("lists");
  }
  for (const { invoices } of accounts) {
    for (const [index, { overage, startsAtMs }] of invoices.entries()) {
      count("closed windows");
      if (overage > 0) count("closed windows with overage");
      if ((invoices[index + 1]?.endsAtMs ?? startsAtMs) < startsAtMs) count("idle months");
    }
  }
}

const keysOf = (customers: Customer[]) => customers.map(({ account }) => account.key);

const each = (customers: Customer[], action: (customer: Customer) => Promise<unknown>) =>
  inParallel(CONNECTIONS, customers.length, (turn) => action(customers[turn] as Customer));
