import weir, { type Env, KeyObject as PlainKeyObject, MonitorObject as PlainMonitorObject } from "edge-weir";

/* Weir with a clock that is set from outside, and objects that show their storage. */

// Locally a Worker shares its isolate with its objects, so this is their clock too.
let nowMs = 0;
Date.now = () => nowMs;

async function dump(storage: DurableObjectStorage): Promise<string> {
  const schema = storage.sql.exec<{ name: string; sql: string }>(
    "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*'",
  );
  const tables = schema.toArray().map(({ name, sql }) => {
    return { name, sql, rows: [...storage.sql.exec(`SELECT * FROM ${name}`).raw()] };
  });
  return JSON.stringify({ alarmAtMs: await storage.getAlarm(), rows: [...storage.kv.list()], tables }, tag);
}

/** Marks the values that storage keeps and JSON would lose. */
function tag(_field: string, value: unknown): unknown {
  if (value === undefined) return { $undefined: true };
  if (typeof value === "bigint") return { $bigint: String(value) };
  if (typeof value === "number" && !Number.isFinite(value)) return { $number: String(value) };
  if (value instanceof Map) return { $map: [...value] };
  const isPlain = typeof value !== "object" || !value || Array.isArray(value) || value.constructor === Object;
  if (!isPlain) throw new Error(`a stored ${value.constructor.name} cannot be recorded`);
  return value;
}

export class KeyObject extends PlainKeyObject {
  dump(): Promise<string> {
    return dump(this.ctx.storage);
  }
}

export class MonitorObject extends PlainMonitorObject {
  dump(): Promise<string> {
    return dump(this.ctx.storage);
  }
}

export default {
  async fetch(request: Request, env: Env, ctx: ExecutionContext): Promise<Response> {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/probe/clock") {
      nowMs = Number(searchParams.get("nowMs"));
      return new Response(null, { status: 204 });
    }
    if (pathname !== "/probe/storage") return weir.fetch(request, env, ctx);
    const namespace = env[searchParams.get("binding") as "KEYS"];
    return new Response(await (namespace.getByName(searchParams.get("name") ?? "") as KeyObject).dump());
  },
};
