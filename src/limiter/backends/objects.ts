import type { Command, KeyObjectProtocol, Replies, Reply } from "../../engine/protocol.ts";
import { decodeReplies, encodeCommands } from "../../engine/wire.ts";
import { unwrap } from "../../error.ts";
import { type BatchBackend, NoAnswer } from "../backend.ts";
import type { Host } from "../host.ts";

/** Calls each key's Durable Object. A call's deadline counts from when it leaves, and `onLate` hears what comes after it. */
export function objectsBackend(
  objectOf: (key: string) => KeyObjectProtocol,
  timeoutMs: number,
  host: Host,
  onLate?: (key: string, command: Command, reply: Reply) => void,
): BatchBackend {
  function call<Result>(
    key: string,
    commands: Command[],
    read: (replies: Replies) => Result,
  ): Promise<Result> {
    return new Promise<string>((resolve, reject) => {
      let answer: Promise<string>;
      const cancel = host.after(timeoutMs, () => {
        reject(NoAnswer.after(timeoutMs));
        host.waitUntil(answer.then((json) => hearLate(key, commands, decodeReplies(json))).catch(() => {}));
      });
      const fail = (cause: unknown) => {
        cancel();
        reject(new NoAnswer(cause));
      };
      const succeed = (json: string) => {
        cancel();
        resolve(json);
      };
      try {
        answer = objectOf(key).run(encodeCommands(commands));
        answer.then(succeed, fail);
      } catch (cause) {
        fail(cause);
      }
    }).then((json) => read(decodeReplies(json)));
  }

  function hearLate(key: string, commands: Command[], replies: Replies): void {
    for (const [at, reply] of replies.entries())
      if (!("error" in reply)) onLate?.(key, commands[at] as Command, reply);
  }

  return {
    timeoutMs,
    send: (key, command) => call(key, [command], ([reply]) => unwrap(reply as Reply)),
    sendAll: (key, commands) => call(key, commands, (replies) => replies),
  };
}
