import { stringify } from "smol-toml";
import { counted, formatCount, formatShare } from "../../wording.ts";
import { plainText, table } from "../terminal.ts";
import type { Suggestion } from "./suggest.ts";

const MAX_AGENT_CHARACTERS = 60;

type Tried = Suggestion["proposals"][number];

/** The suggestion as TOML that can be added to the end of wrangler.toml, with its reasons as comments. */
export function tomlOf(suggestion: Suggestion, env?: string): string {
  const { lines, skipped, addresses, editors, proposals, warnings } = suggestion;
  const heading = [
    `Suggested from ${counted(lines - skipped, "request")} by ${counted(addresses, "address", "addresses")}.`,
    ...(skipped > 0 ? [`${counted(skipped, "line")} skipped; "weir replay" shows why.`] : []),
    ...(editors > 0
      ? [
          `Editors worked from ${counted(editors, "address", "addresses")}, and a replay refused none of their requests.`,
        ]
      : []),
    'Read whom each rule by itself refuses, add what you want to the end of wrangler.toml, and try it with "weir replay".',
    ...warnings.map((warning) => `Warning: ${warning}`),
  ];
  const at = (...names: string[]) => [...(env ? ["env", env] : []), "vars", ...names].map(keyOf).join(".");
  const blocks = proposals.map(({ name, policy, rule, ...effect }) => [
    comment(policy ? aboutRefusals(effect) : aboutPriority(effect)),
    ...(policy ? [`[${at("POLICIES", name)}]`, ...pairsOf(policy), ""] : []),
    `[[${at("RULES")}]]`,
    ...pairsOf(rule),
  ]);
  return [[comment(heading)], ...blocks].map((block) => block.join("\n")).join("\n\n");
}

const comment = (lines: string[]) => lines.map((line) => `# ${plainText(line)}`).join("\n");

/* The library would give each condition a heading of its own, so it writes only the keys and the plain values. */

const keyOf = (name: string) => stringify({ [name]: 0 }).replace(/ = 0\s*$/, "");
const pairsOf = (fields: object) =>
  Object.entries(fields).map(([name, value]) => `${keyOf(name)} = ${inline(value)}`);

function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (typeof value === "object") return `{ ${pairsOf(value as object).join(", ")} }`;
  return stringify({ value }).replace("value = ", "").trim();
}

type Effect = Omit<Tried, "name" | "policy" | "rule">;

function aboutPriority({ purpose, last, lastAddresses, lastOfReaders }: Effect): string[] {
  return [
    `${purpose} They would wait only while the origin is full.`,
    `This would put ${counted(last, "request")} last, from ${counted(lastAddresses, "address", "addresses")}. Readers made ${formatCount(lastOfReaders)} of those (${formatShare(lastOfReaders, last)}).`,
    "Whoever sends a cookie or credentials, as an editor does, keeps their place.",
  ];
}

function aboutRefusals({ purpose, requests, refused, refusedAddresses, topRefused }: Effect): string[] {
  if (refused === 0) return [`${purpose} This would refuse nobody.`];
  const rows = topRefused.map(({ address, refused, status, userAgent }) => [
    address,
    refused,
    status ?? "-",
    userAgent?.slice(0, MAX_AGENT_CHARACTERS) ?? "-",
  ]);
  const unlisted = refusedAddresses - topRefused.length;
  const share = `${formatCount(refused)} of ${counted(requests, "request")} (${formatShare(refused, requests)})`;
  return [
    `${purpose} This would refuse ${share}, from ${counted(refusedAddresses, "address", "addresses")}:`,
    ...table([["address", "refused", "logged status", "user agent"], ...rows], "  ").split("\n"),
    ...(unlisted > 0 ? [`  and ${formatCount(unlisted)} more`] : []),
  ];
}
