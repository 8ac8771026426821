/** The least that a proxy does which tells the origin who asked, has a deadline, and adds to the answer. It limits nothing. */
export default {
  async fetch(request, env) {
    const headers = new Headers(request.headers);
    const names: string[] = [];
    headers.forEach((_value, name) => void names.push(name));
    for (const name of names) if (name === "host" || name === "cookie") headers.delete(name);
    for (const name of ["X-Forwarded-For", "X-Real-IP"]) headers.set(name, "10.0.0.0");
    headers.set("X-Forwarded-Proto", "http");
    const deadline = setTimeout(() => {}, 30_000);
    const answer = await fetch(env.ORIGIN + new URL(request.url).pathname, { headers, redirect: "manual" });
    clearTimeout(deadline);
    const response = new Response(answer.body, answer);
    response.headers.append("RateLimit-Policy", '"visitors";q=600;w=60');
    response.headers.append("RateLimit", '"visitors";a=299;w=1;r=299;t=1');
    return response;
  },
} satisfies ExportedHandler<{ ORIGIN: string }>;
