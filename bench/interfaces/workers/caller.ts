import { createClient } from "../../../src/client/index.ts";

/** Passes the posted check on through a service binding, with a client for each request as in the examples. */
export default {
  fetch: async (request, env) => Response.json(await createClient(env.WEIR).check(await request.json())),
} satisfies ExportedHandler<{ WEIR: Service }>;
