import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ROOT } from "../harness/bundle.ts";
import { checkOut } from "../harness/release.ts";
import { alerts } from "./record-format/alerts.ts";
import { customers } from "./record-format/customers.ts";
import { keys } from "./record-format/keys.ts";
import { monitor } from "./record-format/monitor.ts";
import { record } from "./record-format/record.ts";

// Records what a commit's objects store and then answer, as a fixture that every later release must open.
// Run it once for each storage format that is released.

const [revision, directory] = process.argv.slice(2);
if (!revision || !directory) {
  console.error("usage: node --import tsx scripts/record-format.ts COMMIT test/fixtures/format-N");
  process.exit(2);
}

/** JSON with one stored row, or one question and its answer, on each line. */
function layOut(value: unknown, indent = "", levels = 4): string {
  if (levels === 0 || typeof value !== "object" || value === null) return JSON.stringify(value);
  const inner = `${indent}  `;
  const lines = Object.entries(value).map(([field, part]) => {
    const label = Array.isArray(value) ? "" : `${JSON.stringify(field)}: `;
    return `\n${inner}${label}${layOut(part, inner, field === "vars" ? 1 : levels - 1)}`;
  });
  const body = lines.length > 0 ? `${lines.join(",")}\n${indent}` : "";
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}

const checkout = await checkOut(revision);
try {
  const script = await checkout.bundle(join(ROOT, "scripts/record-format/workers/probe.ts"));
  await mkdir(directory, { recursive: true });
  for (const scenario of [keys, customers, monitor, alerts]) {
    const path = join(directory, `${scenario.name}.json`);
    await writeFile(path, `${layOut({ commit: checkout.commit, ...(await record(scenario, script)) })}\n`);
    console.log(`recorded ${path}`);
  }
} finally {
  await checkout.remove();
}
