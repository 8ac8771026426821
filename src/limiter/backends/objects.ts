import type { Clock } from "../../clock.ts";
import type { Command, KeyObjectProtocol, Replies, Reply } from "../../engine/protocol.ts";
import { encodeCommands } from "../../engine/wire.ts";
import { unwrap } from "../../error.ts";
import { type BatchBackend, NoAnswer } from "../backend.ts";

/** Calls each key's Durable Object. A call's deadline counts from when it leaves. */
export function objectsBackend(
  objectOf: (key: string) => KeyObjectProtocol,
  timeoutMs: number,
  clock: Clock,
): BatchBackend {
  function call<Result>(
    key: string,
    commands: Command[],
    read: (replies: Replies) => Result,
  ): Promise<Result> {
    return new Promise<string>((resolve, reject) => {
      const cancel = clock.after(timeoutMs, () => reject(NoAnswer.after(timeoutMs)));
      const fail = (cause: unknown) => {
        cancel();
        reject(new NoAnswer(cause));
      };
      const succeed = (json: string) => {
        cancel();
        resolve(json);
      };
      try {
        objectOf(key).run(encodeCommands(commands)).then(succeed, fail);
      } catch (cause) {
        fail(cause);
      }
    }).then((json) => read(JSON.parse(json)));
  }

  return {
    timeoutMs,
    send: (key, command) => call(key, [command], ([reply]) => unwrap(reply as Reply)),
    sendAll: (key, commands) => call(key, commands, (replies) => replies),
  };
}
