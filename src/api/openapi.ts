import type * as v from "valibot";
import { METHODS, OPERATIONS, type Role, rolesOpening } from "../operations/table.ts";
import { OWN_PATH, operationPath } from "../paths.ts";
import { health, namedSchemas, problem, referenceTo } from "./openapi-schemas.ts";

function content(schema: v.GenericSchema, mediaType = "application/json") {
  return { [mediaType]: { schema: referenceTo(schema) } };
}

const securityOf = (roles: Role[]) => roles.map((role) => ({ [`${role}Token`]: [] }));
const bearer = (description: string) => ({ type: "http", scheme: "bearer", description });

export function openApiDocument(): object {
  const operations = METHODS.map((method) => {
    const { summary, request, answer } = OPERATIONS[method];
    const post = {
      operationId: method,
      summary,
      security: securityOf(rolesOpening(method)),
      requestBody: { required: true, content: content(request) },
      responses: {
        200: { description: "The answer.", content: content(answer) },
        default: { $ref: "#/components/responses/problem" },
      },
    };
    return [operationPath(method), { post }];
  });
  const getMetrics = {
    operationId: "metrics",
    summary: "The monitor's counters, for Prometheus",
    security: securityOf(["read", "admin"]),
    responses: {
      200: { description: "The metrics.", content: { "text/plain": { schema: { type: "string" } } } },
      default: { $ref: "#/components/responses/problem" },
    },
  };
  const getHealth = {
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
    paths: {
      [`${OWN_PATH}/health`]: { get: getHealth },
      [`${OWN_PATH}/metrics`]: { get: getMetrics },
      ...Object.fromEntries(operations),
    },
    components: {
      schemas: namedSchemas(),
      securitySchemes: {
        apiToken: bearer("The secret API_TOKEN, for services that make checks."),
        readToken: bearer("The secret READ_TOKEN, which opens what changes nothing."),
        adminToken: bearer("The secret ADMIN_TOKEN, which opens everything."),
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
