import { stateOrigin } from "../../config/origin.ts";
import { Policies } from "../../config/policy.ts";
import { stateRate } from "../../config/rate.ts";
import { goesByHost } from "../../rules/origins.ts";
import { isCounting, nameOrNumberOf } from "../../rules/rule.ts";
import { counted, formatRule } from "../../wording.ts";
import { formatRate } from "../format.ts";
import type { CommonOptions } from "../options.ts";
import { readDeployable } from "../project/deployable.ts";
import { environmentNamesIn } from "../project/environment.ts";
import type { Project } from "../project/project.ts";
import { warningsAbout } from "../project/warnings.ts";
import { shownPath } from "../project/wrangler-file.ts";
import { jsonText, plainText, table } from "../terminal.ts";

/** Validates the configuration as `weir deploy` would, and shows how Weir has understood it. */
export async function checkConfig({ config, env, json }: CommonOptions): Promise<void> {
  const project = await readDeployable({ config, env }, { mayBeFragment: true }).catch((error: Error) => {
    if (json) console.log(jsonText({ valid: false, error: error.message }));
    throw error;
  });
  const findings = findingsOf(project);
  console.log(json ? jsonText(findings) : formatFindings(findings, project));
}

function findingsOf(project: Project) {
  const { environment, config, code } = project;
  const counting = config.rules.filter(isCounting);
  const embedded = code.limiterPolicies.flatMap((stated) => new Policies(stated, "policies").all);
  return {
    valid: true,
    file: shownPath(environment.path),
    env: environment.name,
    fragment: environment.isFragment,
    origins: goesByHost(config.origins) ? config.origins.map(stateOrigin) : undefined,
    policies: [...config.policies.all, ...embedded].map((policy) => ({
      name: policy.name,
      rate: stateRate(policy.rate),
      shadow: policy.shadow,
      embedded: embedded.includes(policy),
      rules: counting.filter(({ policies }) => policies.includes(policy)).map(nameOrNumberOf),
    })),
    rules: config.rules.map(nameOrNumberOf),
    warnings: warningsAbout(project),
    notes: [...notesAbout(project)],
  };
}

function* notesAbout({ environment, servesWeir, code, config }: Project): Iterable<string> {
  if (environment.isFragment)
    yield "This file is only a fragment: it has vars and describes no Worker. Paste it into your wrangler file.";
  if (!servesWeir && config.policies.all.length + code.limiterPolicies.length + code.gaps.length === 0)
    yield "This Worker has no Weir Worker or embedded limiter in it, so it has no configuration for one.";
  // The origins' own table says this of each.
  const { overload } = config.origins[0] ?? config.settings;
  if (overload && !goesByHost(config.origins)) {
    const most = overload.maxInFlight ? `, or past ${overload.maxInFlight} calls at once` : "";
    const mode = overload.shadow ? "in shadow, and turns nobody away" : "on";
    yield `Overload control is ${mode}. The origin is full when it is ${overload.maxDelayMs} ms later than usual${most}.`;
  }
  const others = environmentNamesIn(environment.file).filter((name) => name !== environment.name);
  if (others.length > 0) yield `Each environment is checked by itself. Add --env for ${others.join(", ")}.`;
}

function formatFindings(findings: ReturnType<typeof findingsOf>, { code }: Project): string {
  const { file, env, origins, policies, rules, warnings, notes } = findings;
  const subject = env ? `${file} (env.${env})` : file;
  const outcome = code.gaps.length > 0 ? "is valid as far as it could be checked" : "is valid";
  const rows = policies.map(({ name, rate, shadow, embedded, rules }) => [
    name,
    formatRate(rate) + (shadow ? ", in shadow" : ""),
    embedded ? "an embedded limiter" : rules.map(formatRule).join(", ") || "no rule, only the API",
  ]);
  const counts = `${counted(policies.length, "policy", "policies")} and ${counted(rules.length, "rule")}`;
  return [
    plainText(`${subject} ${outcome}, with ${counts}.`),
    origins && table([["Hosts", "Origin", "rewriteHost", "Overload control"], ...origins.map(rowOf)]),
    rows.length > 0 && table([["Policy", "Rate", "Used by"], ...rows]),
    [...warnings.map((warning) => `Warning: ${warning}`), ...notes].map(plainText).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function rowOf({ hosts, url, rewriteHost, overload }: ReturnType<typeof stateOrigin>): string[] {
  const most = overload?.maxInFlight ? ` or ${overload.maxInFlight} calls` : "";
  const control =
    overload && `full at ${overload.maxDelay} late${most}${overload.shadow ? ", in shadow" : ""}`;
  return [hosts.join(", "), url, rewriteHost ? "yes" : "no", control ?? "off"];
}
