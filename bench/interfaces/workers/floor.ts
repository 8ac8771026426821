import { DurableObject, WorkerEntrypoint } from "cloudflare:workers";

/* Stands in for Weir, and makes the calls to objects that any exact limiter would. It decides nothing. */

interface Env {
  KEYS: DurableObjectNamespace<KeyObject>;
}

interface Asked {
  key?: string;
  id?: string;
  checks?: Asked[];
  parallel?: boolean;
}

export class KeyObject extends DurableObject {
  /** An id has to outlast a crash, so it takes a row. */
  note(id?: string): void {
    if (id) this.ctx.storage.kv.put(id, true);
  }
}

async function answer({ KEYS }: Env, asked: Asked): Promise<{ allowed: true }> {
  const { checks = [asked], parallel } = asked;
  const ask = ({ key = "", id }: Asked) => KEYS.getByName(key).note(id);
  if (parallel) await Promise.all(checks.map(ask));
  else for (const check of checks) await ask(check);
  return { allowed: true };
}

export class Limiter extends WorkerEntrypoint<Env> {
  check(asked: Asked): Promise<object> {
    return answer(this.env, asked);
  }
}

export default {
  fetch: async (request, env) => Response.json(await answer(env, await request.json())),
} satisfies ExportedHandler<Env>;
