import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Outbox } from "../../src/monitor/outbox.ts";

const URL_WITH_SECRET = new URL("https://hooks.example/s3cret");

let rows: Map<string, unknown>;
let attempts: [atS: number, text: string][];
let lines: string[];

beforeEach(() => {
  vi.useFakeTimers({ now: 0 });
  [rows, attempts, lines] = [new Map(), [], []];
  vi.spyOn(console, "error").mockImplementation((line) => lines.push(line));
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** Each call opens the same storage anew, as a monitor does after a restart. */
const open = (url = URL_WITH_SECRET) =>
  new Outbox(
    {
      get: (name) => structuredClone(rows.get(name)),
      put: (name, row) => rows.set(name, structuredClone(row)),
      delete: (name) => rows.delete(name),
    },
    url,
  );

function webhookDoes(answer) {
  vi.spyOn(globalThis, "fetch").mockImplementation(async (_url, { body }) => {
    attempts.push([Date.now() / 1000, JSON.parse(body).text]);
    return answer(attempts.length);
  });
}

async function runAlarms() {
  while (open().dueAtMs < Infinity) {
    vi.setSystemTime(Math.max(Date.now(), open().dueAtMs));
    await open().deliver();
  }
}

test.each([
  ["an error", () => new Response(String(URL_WITH_SECRET), { status: 500 }), "the webhook answered 500"],
  ["a redirect", () => Response.redirect(URL_WITH_SECRET, 302), "the webhook answered 302"],
  [
    "no connection",
    () => Promise.reject(new Error(`${URL_WITH_SECRET}`)),
    "the webhook could not be reached",
  ],
])(
  "after %s a message is tried five times in all, and the URL is in no log or row",
  async (_, answer, cause) => {
    webhookDoes(answer);
    open().add("down", 0);
    await open().deliver();
    expect(JSON.stringify([...rows])).toMatch(/^(?!.*s3cret).*down/);
    await runAlarms();
    expect(attempts.map(([atS]) => atS)).toEqual([0, 2, 12, 72, 372]);
    expect(lines.map((line) => JSON.parse(line))).toEqual(
      [1, 2, 3, 4, 5].map((attempt) => ({ event: "alert-failed", cause, attempt, willRetry: attempt < 5 })),
    );
    expect(rows.size).toBe(0);
  },
);

test("a webhook that hangs is given up on after ten seconds", async () => {
  const deadline = new AbortController();
  const timeout = vi.spyOn(AbortSignal, "timeout").mockReturnValue(deadline.signal);
  vi.spyOn(globalThis, "fetch").mockImplementation(
    (_url, { signal }) => new Promise((_resolve, reject) => signal.addEventListener("abort", reject)),
  );
  open().add("down", 0);
  const delivery = open().deliver();
  deadline.abort();
  await delivery;
  expect([timeout.mock.calls, open().dueAtMs]).toEqual([[[10_000]], 2000]);
  expect(lines.join()).toContain("did not answer in 10000 ms");
});

test.each([
  ["seconds", "1337", 1337],
  ["a fraction", "4.5", 4.5],
  ["a date", new Date(90_000).toUTCString(), 90],
  ["less than the usual wait", "0", 2],
  ["days", "200000", 3600],
  ["nonsense", "soon", 2],
])("a 429 whose Retry-After is %s is tried again when it says, within bounds", async (_, value, atS) => {
  webhookDoes(
    (count) => new Response(null, { status: count === 1 ? 429 : 204, headers: { "Retry-After": value } }),
  );
  open().add("down", 0);
  await runAlarms();
  expect(attempts).toEqual([
    [0, "down"],
    [atS, "down"],
  ]);
});

test("a message waits for the one before it", async () => {
  webhookDoes((count) => new Response(null, { status: count <= 2 ? 429 : 204 }));
  open().add("down", 0);
  open().add("back", 0);
  await runAlarms();
  expect(attempts).toEqual([
    [0, "down"],
    [2, "down"],
    [12, "down"],
    [12, "back"],
  ]);
});

test("an attempt that a restart cuts off is made again", async () => {
  webhookDoes((count) => (count === 1 ? new Promise(() => {}) : new Response("ok")));
  open().add("down", 0);
  void open().deliver();
  await runAlarms();
  expect(attempts).toEqual([
    [0, "down"],
    [10, "down"],
  ]);
});

test("only the newest twelve messages wait, and none once the URL is gone", async () => {
  webhookDoes(() => new Response("ok"));
  for (let count = 1; count <= 20; count++) open().add(`${count}`, 0);
  await runAlarms();
  expect([attempts.length, attempts[0][1]]).toEqual([12, "9"]);

  open().add("down", 0);
  open(null).add("back", 0);
  expect(rows.size).toBe(0);
});
