import { format } from "node:util";
import { vi } from "vitest";
import { run } from "../../src/cli/program.ts";

const UNSET = { WEIR_URL: undefined, WEIR_TOKEN: undefined, CLOUDFLARE_ENV: undefined, PORT: undefined };

/** Like `weir` in run.ts, without the cost of a process. Only one call may be running at a time. */
export async function weirHere(args, { cwd = process.cwd(), env = {} } = {}) {
  const printed = { stdout: "", stderr: "" };
  const into = (stream) => (text) => {
    printed[stream] += text;
    return true;
  };
  const spies = [
    vi.spyOn(process.stdout, "write").mockImplementation(into("stdout")),
    vi.spyOn(process.stderr, "write").mockImplementation(into("stderr")),
    vi.spyOn(console, "log").mockImplementation((...parts) => into("stdout")(`${format(...parts)}\n`)),
    vi.spyOn(console, "error").mockImplementation((...parts) => into("stderr")(`${format(...parts)}\n`)),
  ];
  const home = process.cwd();
  for (const [name, value] of Object.entries({ ...UNSET, ...env })) vi.stubEnv(name, value);
  try {
    process.chdir(cwd);
    await run(args);
    return { ...printed, exitCode: process.exitCode ?? 0 };
  } finally {
    process.exitCode = undefined;
    process.chdir(home);
    vi.unstubAllEnvs();
    for (const spy of spies) spy.mockRestore();
  }
}
