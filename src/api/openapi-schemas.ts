import { type JsonSchema, toJsonSchema, toJsonSchemaDefs } from "@valibot/to-json-schema";
import * as v from "valibot";
import { method } from "../config/method.ts";
import { inlinePolicy, planFields } from "../config/policy.ts";
import { rateFields, statedRate } from "../config/rate.ts";
import { bucketReport, decision, jointDecision, keyOverrides, keyReport } from "../operations/answers.ts";
import { statedPolicy } from "../operations/get-config.ts";
import { bansAnswer, originStats } from "../operations/monitor.ts";
import { changeInForce } from "../operations/set-policy.ts";
import { METHODS, OPERATIONS } from "../operations/table.ts";

/* The schemas of the OpenAPI document. Generated clients name their types after them, so the names must not change. */

export const problem = v.object({
  type: v.string(),
  title: v.string(),
  status: v.number(),
  detail: v.string(),
});
export const health = v.object({ status: v.literal("ok") });

function nameSchemas(): Map<object, string> {
  const names = new Map<object, string>([
    [decision, "Decision"],
    [jointDecision, "JointDecision"],
    [keyReport, "KeyReport"],
    [bucketReport, "BucketReport"],
    [keyOverrides, "KeyOverrides"],
    [statedRate, "StatedRate"],
    [statedPolicy, "StatedPolicy"],
    [inlinePolicy, "InlinePolicy"],
    // These two are copies, because the originals stand for a choice between the fields and shorthand.
    [{ ...rateFields }, "RateFields"],
    [{ ...planFields }, "PlanFields"],
    [v.pipe(v.string(), v.description('A rate such as "100/minute" or "5 per 15 min".')), "RateShorthand"],
    [method, "HttpMethod"],
    [OPERATIONS.release.request, "SlotRequest"],
    [OPERATIONS.reset.request, "KeyAndPolicyRequest"],
    [bansAnswer, "BansAnswer"],
    [changeInForce, "ChangeInForce"],
    [originStats, "OriginStats"],
    [problem, "Problem"],
    [health, "Health"],
  ]);
  // Every other request and answer is named after the first operation that uses it.
  for (const operation of METHODS) {
    const { request, answer } = OPERATIONS[operation];
    const title = operation.replace(/^./, (initial) => initial.toUpperCase());
    if (!names.has(request)) names.set(request, `${title}Request`);
    if (!names.has(answer)) names.set(answer, `${title}Answer`);
  }
  return names;
}

const NAMES = /* @__PURE__ */ nameSchemas();

const pathOf = (name: string | undefined) => `#/components/schemas/${name}`;
export const referenceTo = (schema: v.GenericSchema) => ({ $ref: pathOf(NAMES.get(schema)) });

/** Shorthand is spelt out before a schema sees it, so the conversion would not know of it. */
function withShorthand(schema: object): JsonSchema | undefined {
  if (schema !== rateFields && schema !== planFields) return undefined;
  const fields = schema === rateFields ? "RateFields" : "PlanFields";
  return { anyOf: [{ $ref: pathOf(fields) }, { $ref: pathOf("RateShorthand") }] };
}

export function namedSchemas(): Record<string, JsonSchema> {
  const byName = Object.fromEntries([...NAMES].map(([schema, name]) => [name, schema as v.GenericSchema]));
  const converted = toJsonSchemaDefs(byName, {
    target: "draft-2020-12",
    typeMode: "input",
    // What JSON Schema cannot say, such as a duration's grammar, is in the descriptions.
    errorMode: "ignore",
    overrideRef: ({ referenceId }) => pathOf(referenceId),
    overrideSchema: ({ valibotSchema }) => withShorthand(valibotSchema),
  });
  // A method is put in upper case before it is looked up, so only the schema's output has the list.
  const { $schema, ...HttpMethod } = toJsonSchema(method, { typeMode: "output" });
  return { ...converted, HttpMethod };
}
