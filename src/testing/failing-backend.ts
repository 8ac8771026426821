import type { Command } from "../engine/protocol.ts";
import { toFailure } from "../error.ts";
import { type Backend, type BatchBackend, NoAnswer } from "../limiter/backend.ts";

/** Puts a backend in the place of the keys' objects. While `isFailing` says so, no call reaches it. */
export function failingBackend(backend: Backend, timeoutMs: number, isFailing: () => boolean): BatchBackend {
  const call = <Result>(send: () => Promise<Result>) =>
    isFailing() ? Promise.reject(new NoAnswer(new Error("the test limiter was told to fail"))) : send();
  const replyTo = (key: string, command: Command) => backend.send(key, command).catch(toFailure);
  return {
    timeoutMs,
    send: (key, command) => call(() => backend.send(key, command)),
    sendAll: (key, commands) => call(() => Promise.all(commands.map((command) => replyTo(key, command)))),
  };
}
