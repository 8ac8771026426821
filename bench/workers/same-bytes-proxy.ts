import { answer, teachable } from "./imitating.ts";
import passThrough from "./pass-through.ts";

export default teachable<{ ORIGIN: string }>({
  async fetch(request, env) {
    const fromOrigin = await passThrough.fetch(request, env);
    const response = new Response(fromOrigin.body, fromOrigin);
    for (const name in answer.headers) response.headers.set(name, answer.headers[name] as string);
    return response;
  },
});
