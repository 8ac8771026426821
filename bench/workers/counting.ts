import type { DurableObject } from "cloudflare:workers";

/* Counts what Cloudflare bills, from outside the code that is measured. A Worker and its objects share this isolate. */

let counts = { requests: 0, calls: 0, alarms: 0, rows: 0 };

export type ObjectClass = new (ctx: DurableObjectState, env: unknown) => DurableObject<unknown>;

/** The class, counting each call that it gets and each row that it writes. An alarm is billed as a call too. */
export function countingObject(Base: ObjectClass): ObjectClass {
  for (const method of Object.getOwnPropertyNames(Base.prototype)) {
    if (method !== "constructor") countCalls(Base.prototype, method);
  }
  return class extends Base {
    constructor(ctx: DurableObjectState, env: unknown) {
      countRows(ctx.storage);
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
      counts = { requests: 0, calls: 0, alarms: 0, rows: 0 };
      return response;
    },
  };
}

/** How many of the objects' methods are on the stack. One that calls another, as the peer's alarm does, is billed once. */
let depth = 0;

function countCalls(prototype: object, method: string): void {
  const original = Reflect.get(prototype, method);
  Object.defineProperty(prototype, method, {
    value(this: unknown, ...parameters: unknown[]) {
      if (depth++ === 0) counts.calls++;
      if (method === "alarm") counts.alarms++;
      try {
        return Reflect.apply(original, this, parameters);
      } finally {
        depth--;
      }
    },
  });
}

function countRows(storage: DurableObjectStorage): void {
  const oneRow = () => counts.rows++;
  for (const method of ["put", "delete", "deleteAll", "setAlarm", "deleteAlarm"])
    after(storage, method, oneRow);
  for (const method of ["put", "delete"]) after(storage.kv, method, oneRow);
  after(storage.sql, "exec", (cursor) => {
    counts.rows += (cursor as { rowsWritten: number }).rowsWritten;
  });
}

function after(target: object, method: string, observe: (result: unknown) => void): void {
  const original = Reflect.get(target, method);
  Object.defineProperty(target, method, {
    value(this: unknown, ...parameters: unknown[]) {
      const result = Reflect.apply(original, this, parameters);
      observe(result);
      return result;
    },
  });
}
