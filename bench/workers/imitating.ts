/** An answer that a limiter gave, for a Worker with no limiter to repeat. */
export interface Answer {
  status: number;
  headers: Record<string, string>;
  body: string;
}

/** The last answer that was taught. */
export let answer: Answer = { status: 200, headers: {}, body: "" };

/** The Worker, learning its answer from the body of any PUT. */
export function teachable<Env>(worker: Required<Pick<ExportedHandler<Env>, "fetch">>): ExportedHandler<Env> {
  async function learn(request: Request): Promise<Response> {
    answer = await request.json();
    return new Response(null, { status: 204 });
  }
  return {
    fetch: (request, env, ctx) =>
      request.method === "PUT" ? learn(request) : worker.fetch(request, env, ctx),
  };
}
