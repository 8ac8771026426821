import type { DurableObject } from "cloudflare:workers";

/* Counts what Cloudflare bills, from outside the code that is measured. A Worker and its objects share this isolate. */

const noCounts = () => ({ requests: 0, calls: 0, alarms: 0, rows: 0, monitor: { calls: 0, rows: 0 } });
let counts = noCounts();
/** The ids of the objects whose alarm is set. */
const armed = new Set<string>();

export type ObjectClass = new (ctx: DurableObjectState, env: unknown) => DurableObject<unknown>;
type Count = (item: "calls" | "rows", amount?: number) => void;

/**
 * The class, counting each call that it gets and each row that it writes. An alarm is billed as a call. It is counted
 * when it is set, so that a run need not wait for it.
 */
export function countingObject(Base: ObjectClass, binding: string): ObjectClass {
  const count: Count = (item, amount = 1) => {
    counts[item] += amount;
    if (binding === "MONITOR") counts.monitor[item] += amount;
  };
  for (const method of Object.getOwnPropertyNames(Base.prototype)) {
    if (method !== "constructor") countCalls(Base.prototype, method, count);
  }
  return class extends Base {
    constructor(ctx: DurableObjectState, env: unknown) {
      countRows(ctx.storage, count);
      countAlarms(ctx, count);
      super(ctx, env);
    }
  };
}

/** The Worker, counting its requests. `/counts` answers with the counts since it was last asked. */
export function countingWorker(worker: Required<Pick<ExportedHandler, "fetch">>): ExportedHandler {
  return {
    fetch(request, env, ctx) {
      if (!request.url.endsWith("/counts")) {
        counts.requests++;
        return worker.fetch(request, env, ctx);
      }
      const response = Response.json(counts);
      counts = noCounts();
      return response;
    },
  };
}

/** How many of the objects' methods are on the stack. One that calls another, as the peer's alarm does, is billed once. */
let depth = 0;

function countCalls(prototype: object, method: string, count: Count): void {
  const original = Reflect.get(prototype, method);
  Object.defineProperty(prototype, method, {
    value(this: { ctx: DurableObjectState }, ...parameters: unknown[]) {
      if (method === "alarm") armed.delete(`${this.ctx.id}`);
      else if (depth === 0) count("calls");
      depth++;
      try {
        return Reflect.apply(original, this, parameters);
      } finally {
        depth--;
      }
    },
  });
}

function countRows(storage: DurableObjectStorage, count: Count): void {
  const oneRow = () => count("rows");
  for (const method of ["put", "delete", "deleteAll", "setAlarm", "deleteAlarm"])
    after(storage, method, oneRow);
  for (const method of ["put", "delete"]) after(storage.kv, method, oneRow);
  after(storage.sql, "exec", (cursor) => count("rows", (cursor as { rowsWritten: number }).rowsWritten));
}

/** An alarm that is moved rings once, and one that is deleted never. */
function countAlarms({ id, storage }: DurableObjectState, count: Count): void {
  function countChange(change: () => void): void {
    const before = armed.size;
    change();
    counts.alarms += armed.size - before;
    count("calls", armed.size - before);
  }
  after(storage, "setAlarm", () => countChange(() => armed.add(`${id}`)));
  for (const method of ["deleteAlarm", "deleteAll"])
    after(storage, method, () => countChange(() => armed.delete(`${id}`)));
}

function after(target: object, method: string, observe: (result: unknown) => void): void {
  const original = Reflect.get(target, method);
  Object.defineProperty(target, method, {
    configurable: true,
    value(this: unknown, ...parameters: unknown[]) {
      const result = Reflect.apply(original, this, parameters);
      observe(result);
      return result;
    },
  });
}
