import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";

/**
 * Makes an empty repository that lasts until the test ends, and returns a function that runs the real git in it.
 * That resolves to git's output, or rejects with git's complaint. `ip` is sent as the client's address.
 */
export async function newRepository({ ip } = {}) {
  const folder = await mkdtemp(join(tmpdir(), "weir-git-"));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  // With a home of its own and no other variables, git finds none of the user's settings, passwords or proxies.
  const env = { PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: "1", GIT_TERMINAL_PROMPT: "0" };
  const git = async (...args) => {
    const { stdout } = await promisify(execFile)("git", args, { cwd: folder, env, timeout: 30_000 });
    return stdout.trim();
  };
  await git("init", "--initial-branch=main");
  await git("config", "user.name", "Alice");
  await git("config", "user.email", "alice@example.com");
  if (ip) await git("config", "http.extraHeader", `CF-Connecting-IP: ${ip}`);
  return git;
}

/** The URL of a repository such as "alice/notes", with the credentials that git sends once it is challenged. */
export function remoteUrl(baseUrl, repository, { user, password }) {
  return Object.assign(new URL(`${baseUrl}/${repository}.git`), { username: user, password }).href;
}
