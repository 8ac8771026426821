import type * as v from "valibot";
import type { API_REQUESTS } from "./api-operations.ts";
import type { KEY_ADMIN_REQUESTS } from "./key-admin-operations.ts";
import type { Method, Requests, Table } from "./table.ts";

export type RequestOf<M extends Method> = v.InferInput<Requests[M]>;
export type AnswerOf<M extends Method> = v.InferOutput<Table[M]["answer"]>;

/** A request that has no required field may be left out. */
type MethodOf<M extends Method> = M extends "acquire"
  ? (request: RequestOf<M>, signal?: AbortSignal) => Promise<AnswerOf<M>>
  : Record<never, never> extends RequestOf<M>
    ? (request?: RequestOf<M>) => Promise<AnswerOf<M>>
    : (request: RequestOf<M>) => Promise<AnswerOf<M>>;

/** Mapping over `keyof` the table itself is what gives each method the doc comment of its entry. */
type MethodsOf<Part> = { [M in keyof Part]: MethodOf<M & Method> };

/** What the API token opens. Each method validates its request, and throws a `WeirError` when it fails. */
export interface Operations extends MethodsOf<typeof API_REQUESTS> {}
/** What the admin token also opens, for one key. */
export interface KeyAdminOperations extends MethodsOf<typeof KEY_ADMIN_REQUESTS> {}
/** Everything that the admin token opens. */
export interface AdminOperations extends MethodsOf<Requests> {}

export type MonitorOperations = Pick<AdminOperations, "stats">;
export type ControlOperations = Pick<AdminOperations, "ban" | "unban" | "brake" | "setPolicy">;
