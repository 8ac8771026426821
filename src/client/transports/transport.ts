import { type Clock, systemClock } from "../../clock.ts";
import { WeirError } from "../../error.ts";
import type { Operations } from "../../operations/interfaces.ts";
import { connectBinding, type ServiceBinding } from "./binding.ts";
import { connectHttp, type HttpTransport } from "./http.ts";
import type { Connection, Send } from "./send.ts";

/**
 * `{ url, token }`, a service binding to the entrypoint `Limiter` or `Admin`, or `createLimiter(...)`. A test double
 * needs only the operations that are called.
 */
export type Transport = HttpTransport | ServiceBinding | (Pick<Operations, "check"> & Partial<Operations>);

/** A binding appears to have every property, so only own properties tell the transports apart. */
export const isEmbedded = (transport: Transport): transport is Operations =>
  Object.hasOwn(transport ?? {}, "check");

/** A test limiter brings its own clock, so that moving it ends the client's waits too. */
export function clockOf(transport: Transport): Clock {
  return Object.hasOwn(transport, "clock") ? (transport as unknown as { clock: Clock }).clock : systemClock;
}

export function connect(transport: Transport): Connection {
  if (isEmbedded(transport)) return connectEmbedded(transport);
  if (Object.hasOwn(transport ?? {}, "url")) return connectHttp(transport as HttpTransport);
  if (typeof (transport as ServiceBinding)?.fetch === "function") return connectBinding(transport);
  // What was given is not shown, as it may be the token.
  throw new WeirError(500, "transport: expected { url, token }, a service binding, or createLimiter(...)");
}

function connectEmbedded(limiter: object): Connection {
  const send: Send = async (method, request) => {
    const operation = (limiter as Record<string, (request: object) => never>)[method];
    if (!operation) throw new WeirError(404, `${method}: only the Weir Worker has this operation`);
    return operation(request);
  };
  return () => send;
}
