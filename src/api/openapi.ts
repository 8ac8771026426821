import type * as v from "valibot";
import { METHODS, OPERATIONS } from "../operations/table.ts";
import { OWN_PATH, operationPath } from "../paths.ts";
import { health, namedSchemas, problem, referenceTo } from "./openapi-schemas.ts";

function content(schema: v.GenericSchema, mediaType = "application/json") {
  return { [mediaType]: { schema: referenceTo(schema) } };
}

export function openApiDocument(): object {
  const operations = METHODS.map((method) => {
    const { role, summary, request, answer } = OPERATIONS[method];
    const post = {
      operationId: method,
      summary,
      security: role === "admin" ? [{ adminToken: [] }] : [{ apiToken: [] }, { adminToken: [] }],
      requestBody: { required: true, content: content(request) },
      responses: {
        200: { description: "The answer.", content: content(answer) },
        default: { $ref: "#/components/responses/problem" },
      },
    };
    return [operationPath(method), { post }];
  });
  const get = {
    operationId: "health",
    summary: "Whether the Worker runs with a valid configuration",
    security: [],
    responses: { 200: { description: "It does.", content: content(health) } },
  };
  return {
    openapi: "3.1.0",
    info: {
      title: "Weir",
      version: "1",
      description: "An exact rate limiter. A refusal is a decision with status 200.",
    },
    paths: { [`${OWN_PATH}/health`]: { get }, ...Object.fromEntries(operations) },
    components: {
      schemas: namedSchemas(),
      securitySchemes: {
        apiToken: { type: "http", scheme: "bearer" },
        adminToken: { type: "http", scheme: "bearer" },
      },
      responses: {
        problem: {
          description: "An RFC 9457 problem.",
          content: content(problem, "application/problem+json"),
        },
      },
    },
  };
}
