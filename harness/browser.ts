import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

/** Headless Chromium, from the `CHROMIUM` variable or the PATH. */
export function launchBrowser(): Promise<Browser> {
  const onPath = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error("no Chromium on the PATH: install it, or set CHROMIUM to its path");
  // No name resolves, so nothing leaves the machine.
  const loopbackOnly =
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost";
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", loopbackOnly] });
}
