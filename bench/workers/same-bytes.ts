import { Hono } from "hono";
import { answer, teachable } from "./imitating.ts";

export default teachable(new Hono().get("/", () => new Response(answer.body, answer)));
