import { equal, ok } from "node:assert/strict";
import { SignJWT } from "jose";
import { format } from "../figures.ts";
import { post } from "./send.ts";
import { JWT, type Stage } from "./stage.ts";
import type { Sample, Trial } from "./trial.ts";

/* The trials of proxied requests whose key takes work to find. The floor is the same request, counted by address. */

/** This many fields bring each kind of body near the 1 MiB that is read by default. */
const MANY_FIELDS = { form: 37_000, JSON: 31_000, multipart: 13_000 };
const MANY_GROUPS = 500;

interface Visit {
  headers: Record<string, string>;
  body: Buffer;
}

export const sizeOf = (bytes: number) => (bytes < 1000 ? `${bytes} bytes` : `${format(bytes / 1000, 2)} kB`);

function sampleOf({ runtime }: Stage, path: string, label: string, { headers, body }: Visit): Sample {
  return {
    label,
    async use() {
      const answer = await post(runtime.url + path, body, headers);
      equal(answer.text, `${body.length}`, "the origin did not get the whole body");
      ok(answer.headers.ratelimit, "no object counted the request");
    },
  };
}

export async function tokens(stage: Stage, alg: "HS256" | "RS256"): Promise<Trial> {
  async function bearing(groupCount: number): Promise<[string, Visit]> {
    const groups = Array.from({ length: groupCount }, (_, n) => `group-${n}`);
    const token = await new SignJWT({ sub: "ada", iss: JWT.issuer, aud: JWT.audience, groups })
      .setProtectedHeader({ alg, kid: "key" })
      .setExpirationTime("1h")
      .sign(alg === "HS256" ? Buffer.from(JWT.secret) : stage.privateKey);
    return [sizeOf(token.length), { headers: { Authorization: `Bearer ${token}` }, body: Buffer.alloc(0) }];
  }
  const [small, large] = [await bearing(0), await bearing(MANY_GROUPS)];
  return {
    name: `a \`jwt:\` key, ${alg}`,
    small: sampleOf(stage, "/token", ...small),
    large: sampleOf(stage, "/token", ...large),
    floor: sampleOf(stage, "/address", "by address", large[1]),
  };
}

type Fields = [name: string, value: string][];

const ENCODINGS = {
  form: (fields: Fields) => new Response(new URLSearchParams(fields)),
  JSON: (fields: Fields) => Response.json(Object.fromEntries(fields)),
  multipart(fields: Fields) {
    const part = ([name, value]: Fields[number]) =>
      `--edge\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n`;
    const headers = { "Content-Type": "multipart/form-data; boundary=edge" };
    return new Response(`${fields.map(part).join("")}--edge--\r\n`, { headers });
  },
};

export async function bodies(stage: Stage, kind: keyof typeof ENCODINGS): Promise<Trial> {
  async function holding(otherFields: number): Promise<[string, Visit]> {
    const others: Fields = Array.from({ length: otherFields }, (_, n) => [`field_${n}`, `the value ${n}`]);
    const encoded = ENCODINGS[kind]([...others, ["email", "ada@example.com"]]);
    const body = Buffer.from(await encoded.arrayBuffer());
    const label = `${format(otherFields + 1, 2)} fields in ${sizeOf(body.length)}`;
    return [label, { headers: Object.fromEntries(encoded.headers), body }];
  }
  const [small, large] = [await holding(1), await holding(MANY_FIELDS[kind])];
  return {
    name: `a \`body:\` key, ${kind}`,
    small: sampleOf(stage, "/body", ...small),
    large: sampleOf(stage, "/body", ...large),
    floor: sampleOf(stage, "/address", "by address", large[1]),
  };
}
