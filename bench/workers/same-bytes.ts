import { Hono } from "hono";

/** The answer that a limiter gave, which this Worker learns from the body of a PUT. */
let answer = { status: 200, headers: {}, body: "" };

export default new Hono()
  .get("/", () => new Response(answer.body, answer))
  .post("/_weir/v1/check", async ({ req }) => {
    await req.json();
    return new Response(answer.body, answer);
  })
  .put("/", async (c) => {
    answer = await c.req.json();
    return c.body(null, 204);
  });
