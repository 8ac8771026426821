import * as v from "valibot";
import { WeirError } from "../error.ts";
import { Invalid } from "../invalid.ts";
import { isCounting, type Rule, readsTokens } from "../rules/rule.ts";
import { tokenSource } from "./key-source.ts";
import { isLoopback, parseWebUrl } from "./origin.ts";
import { readWith } from "./parse.ts";
import { tokenIn } from "./token-length.ts";
import { fields, matching, oneOrMany, scalar, text } from "./values.ts";

const SECRET_ALGORITHMS = ["HS256", "HS384", "HS512"];
const PUBLIC_KEY_ALGORITHMS = [
  ...["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
  ...["ES256", "ES384", "ES512", "EdDSA", "Ed25519"],
];
const ALGORITHMS = [...SECRET_ALGORITHMS, ...PUBLIC_KEY_ALGORITHMS];

export const needsSecret = (algorithm: string) => SECRET_ALGORITHMS.includes(algorithm);

const algorithm = scalar(text, `one of ${ALGORITHMS.join(", ")}`, (typed) =>
  ALGORITHMS.find((name) => name.toLowerCase() === typed.toLowerCase()),
);

/** These errors do not show the URL, as it may have a secret in it. */
function readJwksUrl(input: string): string {
  const url = parseWebUrl(input);
  if (!url) throw new Invalid('expected a URL such as "https://auth.example.com/.well-known/jwks.json"');
  if (url.username || url.password) throw new Invalid("expected a URL with no credentials");
  if (url.protocol === "https:" || isLoopback(url.href)) return url.href;
  throw new Invalid(
    "expected https, since whoever can change the keys can forge tokens; http is for loopback",
  );
}

const names = v.optional(oneOrMany(matching(/./, "text that is not empty")));

const jwtFields = fields(
  {
    jwksUrl: v.optional(v.pipe(text("a URL"), readWith(readJwksUrl))),
    from: v.optional(oneOrMany(tokenSource), "bearer"),
    issuer: names,
    audience: names,
    algorithms: v.optional(oneOrMany(algorithm)),
  },
  'a table such as { jwksUrl = "https://auth.example.com/.well-known/jwks.json", issuer = "...", audience = "..." }',
);

function readJwtSettings(stated: v.InferOutput<typeof jwtFields>) {
  const keyless = stated.jwksUrl ? undefined : stated.algorithms?.find((name) => !needsSecret(name));
  if (keyless) throw new Invalid(`${keyless} needs jwksUrl`, "algorithms");
  function accepted(field: "issuer" | "audience", claim: string): string[] | undefined {
    const remedy = `give the "${claim}" of your tokens, or "*" to accept any`;
    // A provider signs for all of its applications and tenants with the same keys.
    if (stated.jwksUrl && !stated[field])
      throw new Invalid(`this field is required with jwksUrl; ${remedy}`, field);
    return stated[field]?.includes("*") ? undefined : stated[field];
  }
  return { ...stated, issuer: accepted("issuer", "iss"), audience: accepted("audience", "aud") };
}

export const jwtSettings = v.pipe(jwtFields, readWith(readJwtSettings));

type JwtSettings = Partial<v.InferOutput<typeof jwtSettings>>;

/** Which tokens are believed. Each of `algorithms` has its kind of key here: `secret`, or `jwksUrl`. */
export type Trust = JwtSettings & { algorithms: string[]; secret?: string };

/**
 * Joins the settings with `JWT_SECRET`, which a deploy cannot see. Returns nothing if no rule reads a token, and throws
 * if one does but a key is lacking.
 */
export function trustOf(rules: Rule[], settings: JwtSettings = {}, typedSecret?: unknown): Trust | undefined {
  const reader = rules.filter(isCounting).find(readsTokens);
  if (!reader) return undefined;
  const secret = tokenIn(typedSecret) || undefined;
  const algorithms = settings.algorithms ?? [
    ...(secret ? ["HS256"] : []),
    ...(settings.jwksUrl ? PUBLIC_KEY_ALGORITHMS : []),
  ];
  if (algorithms.length === 0) {
    const cause = "reads a token, so it needs SETTINGS.jwt.jwksUrl or the secret JWT_SECRET";
    throw new WeirError(400, `RULES[${reader.index}]: ${cause}`);
  }
  const keyless = secret ? undefined : algorithms.find(needsSecret);
  if (keyless) throw new WeirError(400, `SETTINGS.jwt.algorithms: ${keyless} needs the secret JWT_SECRET`);
  return { ...settings, algorithms, secret };
}
