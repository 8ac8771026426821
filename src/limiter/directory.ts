import { KEYS_PER_PAGE } from "../bounds.ts";
import { belongs, DIRECTORY_KEY } from "../engine/directory.ts";
import { COMMANDS } from "../engine/execute.ts";
import type { Command, Mark, Op, Reply } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { show } from "../invalid.ts";
import { ask, type Backend } from "./backend.ts";

/* The Worker's side of the directories of keys. engine/directory.ts has the object's. */

const NOT_FILED = "The change is made, but list-overrides may miss this key until it is changed again.";

/** Makes a change to a key, and then tells the directory. The change never waits for that, nor fails with it. */
export async function change<O extends Op>(
  backend: Backend,
  key: string,
  command: Command<O> & { op: O },
): Promise<Reply<O> & { warning?: string }> {
  const reply = await ask<O>(backend, key, command);
  // Programs call `trySetRate` all the time, and it seldom changes anything.
  const isChanged = reply.mark && (reply as { applied?: boolean }).applied !== false;
  const isFiled = !isChanged || (await file(backend, [[key, reply.mark as Mark]]));
  const warning = warningAbout(key) ?? (isFiled ? undefined : NOT_FILED);
  return Object.assign(reply, { warning });
}

/** A key whose top-ups were all spent may have been taken off the directory. A refund that brings some back files it again. */
export async function refile(backend: Backend, key: string, { op }: Command, reply: Reply): Promise<Reply> {
  if (reply.mark && COMMANDS[op].effect === "counts") await file(backend, [[key, reply.mark]]);
  return reply;
}

/** Any text may be a key, so these are no errors. But a space is seldom meant, and a star most likely means many keys. */
export function warningAbout(key: string): string | undefined {
  if (key !== key.trim())
    return `Keys are compared exactly, and ${show(key)} has space at an end, so this does not concern ${show(key.trim())}.`;
  if (!key.includes("*")) return undefined;
  const remedy = "For every key, change the policy; for many addresses, use ban or brake.";
  return `Keys are literal: "*" is no wildcard, so this concerns only the one key ${show(key)}. ${remedy}`;
}

/** One page of a directory, with what `read` finds at each key. Keys that no longer belong are left out, and taken off it. */
export async function readPage<Found extends { mark: Mark }>(
  backend: Backend,
  directory: string,
  after: string | undefined,
  read: (key: string) => Promise<Found>,
) {
  const { keys } = await ask(backend, directory, { op: "listFiled", after, limit: KEYS_PER_PAGE + 1 });
  const page = keys.slice(0, KEYS_PER_PAGE);
  const found = await Promise.all(page.map(async (key) => ({ key, ...(await read(key)) })));
  const ended = found
    .filter(({ mark }) => !belongs(mark))
    .map(({ key, mark }): [string, Mark] => [key, mark]);
  if (ended.length > 0) await file(backend, ended, directory);
  const entries = found.filter(({ mark }) => belongs(mark));
  return { entries, lastKey: keys.length > page.length ? page.at(-1) : undefined };
}

async function file(backend: Backend, marks: [string, Mark][], directory = DIRECTORY_KEY): Promise<boolean> {
  try {
    await ask(backend, directory, { op: "file", marks });
    return true;
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
    return false;
  }
}
