import { readFile } from "node:fs/promises";
import { type Fault, searchWith } from "./mutants.ts";

const USAGE = `Usage: node --import tsx sim/try-faults.ts FILE [options of npm run simulate]

Puts each fault of FILE into the source in turn, and says whether a search finds it. No file is changed.
FILE is a JSON list of { "file", "find", "replace" }, each of which may have a "name".`;

const [path, ...args] = process.argv.slice(2);
if (!path || path.startsWith("-")) {
  console.error(USAGE);
  process.exit(2);
}

const faults: Fault[] = JSON.parse(await readFile(path, "utf8"));
let found = 0;
for (const fault of faults) {
  const startMs = performance.now();
  const [outcome, detail] = await searchWith(fault, args).then(
    (report) => (report ? ["found", report] : ["missed", ""]),
    (error) => ["invalid", error.message],
  );
  if (outcome === "found") found++;
  const seconds = ((performance.now() - startMs) / 1000).toFixed(0).padStart(4);
  const name = fault.name ?? `${fault.file}: ${fault.find.replace(/\s+/g, " ").slice(0, 60)}`;
  console.log(
    `${outcome.padEnd(7)}${seconds} s  ${name}${detail && `\n${"".padEnd(15)}${detail.slice(0, 200)}`}`,
  );
}
console.log(`\nFound ${found} of ${faults.length}.`);
process.exitCode = found === faults.length ? 0 : 1;
