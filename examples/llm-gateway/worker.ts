import { env } from "cloudflare:workers";
import { createLimiter } from "edge-weir";
import { createApp, policies, type Settings } from "./app.ts";

export { KeyObject } from "edge-weir";

const { KEYS, ...settings } = env as Settings & { KEYS: DurableObjectNamespace };
export default createApp(createLimiter(KEYS, { policies }), settings);
