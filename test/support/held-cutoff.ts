import { type Runtime, weir } from "../../harness/runtime.ts";

export const SECRET = "the secret of the passes";

/** The real Worker and objects, but the test says where the cutoff is, and learns how often keys were asked. */
const ENTRY = `
import weir, * as real from "./weir.js";

let [place, keyCalls] = [null, 0];

export class KeyObject extends real.KeyObject {
  run(...commands) {
    keyCalls++;
    return super.run(...commands);
  }
}

export class MonitorObject extends real.MonitorObject {
  async report(report) {
    const news = await super.report(report);
    const cutoff = place === null ? undefined : { place, heavy: [] };
    return { ...news, load: news.load && { ...news.load, secret: "${SECRET}", cutoff } };
  }
}

export default {
  async fetch(request, env, ctx) {
    if (!request.url.endsWith("/held-cutoff")) return weir.fetch(request, env, ctx);
    if (request.method === "PUT") place = await request.json();
    return Response.json(keyCalls);
  },
};`;

export async function weirWithHeldCutoff(vars, options?) {
  const spec = await weir(vars, options);
  const modules = [
    { type: "ESModule", path: "entry.js", contents: ENTRY },
    { type: "ESModule", path: "weir.js", contents: spec.script },
  ];
  return { ...spec, modules };
}

/** Turns away all who are at or behind this place, or with `null` nobody. */
export async function holdCutoff(runtime: Runtime, place: number | null, url = runtime.url) {
  await (await fetch(`${url}/held-cutoff`, { method: "PUT", body: JSON.stringify(place) })).text();
  // This makes the Worker ask the monitor for news.
  await runtime.call("get-config", {}, url);
}

export const keyCallsIn = async ({ url }: Runtime) => (await fetch(`${url}/held-cutoff`)).json();
