import { execFile } from "node:child_process";
import { promisify } from "node:util";

const TIMEOUT_MS = 300_000;

/** Resolves with what the command printed. If it fails, so does the error: `tsc` complains on standard output. */
export async function run(
  cwd: string,
  command: string,
  args: string[],
  env = process.env,
  timeoutMs = TIMEOUT_MS,
): Promise<string> {
  try {
    return (await promisify(execFile)(command, args, { cwd, env, timeout: timeoutMs })).stdout;
  } catch (error) {
    const { message, stdout } = error as Error & { stdout: string };
    throw new Error(`in ${cwd}: ${message}\n${stdout}`);
  }
}
