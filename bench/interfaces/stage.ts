import { exportJWK, generateKeyPair } from "jose";
import { bundle } from "../../harness/bundle.ts";
import { startOrigin } from "../../harness/origin.ts";
import { Runtime, type WorkerSpec, weir } from "../../harness/runtime.ts";
import { workerOf } from "../contenders.ts";

export const JWT = {
  secret: "a-secret-for-the-benchmark-alone-0123456789",
  issuer: "issuer",
  audience: "api",
};
/** No trial comes near this. */
export const AMPLE = { limit: 1_000_000_000, period: "1m" };

const POLICIES = {
  ample: AMPLE,
  slots: { algorithm: "concurrency", limit: 100_000, maxHold: "10m" },
};
/** A request whose key cannot be read gets a 400, and so cannot pass for one that was counted. */
const RULES = Object.entries({ "/address": "ip", "/token": "jwt:sub", "/body": "body:email" }).map(
  ([path, key]) => ({ path, key, policy: "ample", onMissingKey: "reject" }),
);

export type Stage = Awaited<ReturnType<typeof openStage>>;

/** One workerd with every Worker that the trials call, an origin that says how many bytes it got, and a key server. */
export async function openStage() {
  const { publicKey, privateKey } = await generateKeyPair("RS256");
  const keys = JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), kid: "key" }] });
  const keyServer = await startOrigin((_request, response) => response.end(keys));
  const origin = await startOrigin((request, response) => {
    let bytes = 0;
    request.on("data", (chunk) => (bytes += chunk.length)).on("end", () => response.end(`${bytes}`));
  });
  const { secret, ...trusted } = JWT;
  // On a busy machine a late answer would be decided in the Worker, and that is not what is being timed.
  const SETTINGS = { timeout: "30s", jwt: { ...trusted, jwksUrl: keyServer.url } };
  const vars = { ORIGIN: origin.url, JWT_SECRET: secret, POLICIES, RULES, SETTINGS };
  const withHistory = { script: await bundle("bench/interfaces/workers/with-history.ts") };
  const runtime = await Runtime.start(
    await weir(vars),
    { ...(await weir(vars, { name: "small" })), ...withHistory },
    { ...(await weir(vars, { name: "large" })), ...withHistory },
    await floor(),
    await caller("caller", "weir"),
    await caller("floor-caller", "floor"),
  );
  const close = () => Promise.all([runtime.stop(), origin.stop(), keyServer.stop()]);
  return { runtime, privateKey, close };
}

function floor(): Promise<WorkerSpec> {
  const entry = "bench/interfaces/workers/floor.ts";
  return workerOf("floor", { label: "floor", role: "ceiling", entry, objects: { KEYS: "KeyObject" } }, entry);
}

async function caller(name: string, callee: string): Promise<WorkerSpec> {
  const script = await bundle("bench/interfaces/workers/caller.ts");
  return { name, script, serviceBindings: { WEIR: { name: callee, entrypoint: "Limiter" } } };
}
