import { type Config, parseConfig } from "../../src/config/config.ts";

/** A bound origin is handed the request's `cf`, so each request brings its own way of being answered there. */
async function answerAsAsked(_url: string, init: RequestInit): Promise<Response> {
  const { origin } = (init as { cf: { origin(): Promise<number> } }).cf;
  return new Response(null, { status: await origin() });
}
const { origins } = parseConfig({}, { origin: { fetch: answerAsAsked } });

/** The controls route each request, so they need a configuration that has the origin. */
export const withOrigin = (config: Config): Config => ({ ...config, origins });
