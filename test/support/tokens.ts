import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { bundle } from "../../harness/bundle.ts";
import { startOrigin } from "../../harness/origin.ts";
import { weir } from "../../harness/runtime.ts";

export const ISSUER = "https://auth.example/";
export const AUDIENCE = "shop";

export function sign(checks, key, header) {
  const exp = Math.floor(Date.now() / 1000) + 86_400;
  return new SignJWT({ iss: ISSUER, aud: AUDIENCE, exp, ...checks }).setProtectedHeader(header).sign(key);
}

export async function newSigner(kid, alg = "ES256") {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  return {
    publicKey,
    jwk: { ...(await exportJWK(publicKey)), kid },
    sign: (checks, header = {}) => sign(checks, privateKey, { alg, kid, ...header }),
  };
}

export const publishing =
  (...signers) =>
  (response) =>
    response.end(JSON.stringify({ keys: signers.map(({ jwk }) => jwk) }));

/** A key server on loopback. Set its `answer` to change what it does. */
export async function startKeyServer(answer) {
  const server = Object.assign(await startOrigin((_request, response) => server.answer(response)), {
    answer,
  });
  return server;
}

const WITH_SKIPPING_CLOCK = `
  import weir from "edge-weir";
  export { KeyObject, MonitorObject } from "edge-weir";
  const realNow = Date.now;
  let skippedMs = 0;
  Date.now = () => realNow() + skippedMs;
  export default {
    fetch(request, env, ctx) {
      skippedMs += Number(request.headers.get("X-Skip-Ms"));
      return weir.fetch(request, env, ctx);
    },
  };`;
let script: Promise<string> | undefined;

/** Weir, with a clock that a request moves forward by its header `X-Skip-Ms`. */
export async function weirWithSkippingClock(vars, name) {
  script ??= bundle({ source: WITH_SKIPPING_CLOCK });
  return { ...(await weir(vars, { name })), script: await script };
}

export const bearing = (...tokens) => ({
  Authorization: tokens.map((token) => `Bearer ${token}`).join(", "),
});
