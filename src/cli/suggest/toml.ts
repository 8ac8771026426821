import { stringify } from "smol-toml";
import { counted, formatCount, formatShare } from "../../wording.ts";
import { plainText, table } from "../terminal.ts";
import type { Suggestion } from "./suggest.ts";

const MAX_AGENT_CHARACTERS = 60;

/** The suggestion as TOML that can be added to the end of wrangler.toml, with its reasons as comments. */
export function tomlOf({ lines, skipped, addresses, proposals, warnings }: Suggestion, env?: string): string {
  const heading = [
    `Suggested from ${counted(lines - skipped, "request")} by ${counted(addresses, "address", "addresses")}.`,
    ...(skipped > 0 ? [`${counted(skipped, "line")} skipped; "weir replay" shows why.`] : []),
    'Read whom each rule by itself refuses, add what you want to the end of wrangler.toml, and try it with "weir replay".',
    ...warnings.map((warning) => `Warning: ${plainText(warning)}`),
  ];
  const blocks = proposals.map((proposal) => {
    const { name, policy, rule } = proposal;
    const vars = { POLICIES: { [name]: policy }, RULES: [rule] };
    const toml = stringify(env ? { env: { [env]: { vars } } } : { vars });
    return `${comment(reasonsFor(proposal))}\n${toml.trim()}`;
  });
  return [comment(heading), ...blocks].join("\n\n");
}

const comment = (lines: string[]) => lines.map((line) => `# ${line}`).join("\n");

function reasonsFor(proposal: Suggestion["proposals"][number]): string[] {
  const { rule, requests, refused, refusedAddresses, topRefused } = proposal;
  const purpose = rule.path
    ? `A few addresses hammer ${rule.method} ${rule.path}.`
    : "The whole site, with room for twice what ordinary visitors did.";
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
