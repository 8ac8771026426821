import type { HonoRequest } from "hono";

export type ModelSettings = { MODEL_URL: string; MODEL_KEY: string };
type Report = (tokens: number) => Promise<unknown>;

export const MAX_OUTPUT_TOKENS = 1000;
/** A field can be split between two chunks, so each is searched with this much of what came before. */
const OVERLAP_CHARACTERS = 64;

/** Asks a model that speaks OpenAI's protocol, and reports the tokens that it used. A failure uses none. */
export async function complete(request: HonoRequest, settings: ModelSettings, report: Report) {
  const { model, messages, stream } = (await request.json().catch(() => null)) ?? {};
  const streaming = stream && { stream, stream_options: { include_usage: true } };
  const answer = await fetch(settings.MODEL_URL, {
    method: "POST",
    headers: { Authorization: `Bearer ${settings.MODEL_KEY}`, "Content-Type": "application/json" },
    body: JSON.stringify({ model, messages, max_completion_tokens: MAX_OUTPUT_TOKENS, ...streaming }),
  }).catch(() => undefined);

  if (!answer?.ok) {
    await Promise.all([report(0), answer?.body?.cancel()]);
    const status = answer?.status === 400 ? 400 : 502;
    return Response.json({ error: { message: "The model did not take this request." } }, { status });
  }
  const headers = { "Content-Type": stream ? "text/event-stream" : "application/json" };
  return new Response(answer.body?.pipeThrough(onUsage(report)), { headers });
}

/**
 * Passes a completion on, whether it is JSON or events, and at its end reports the tokens that the model says it used.
 * If the visitor leaves first, or the model does not say, nothing is reported.
 */
function onUsage(report: Report) {
  const decoder = new TextDecoder();
  let text = "";
  let tokens: string | undefined;
  return new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      text = text.slice(-OVERLAP_CHARACTERS) + decoder.decode(chunk, { stream: true });
      // Quotes in what the model writes are escaped, so a prompt cannot forge this field.
      for (const match of text.matchAll(/(?<!\\)"total_tokens":\s*(\d+)/g)) tokens = match[1];
      controller.enqueue(chunk);
    },
    async flush() {
      if (tokens) await report(Number(tokens));
    },
  });
}
