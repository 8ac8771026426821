import { HTTPException } from "hono/http-exception";

export type Model = { MODEL_URL: string; MODEL_KEY: string };

export const MAX_OUTPUT_TOKENS = 1000;
export const tokensIn = (text: string) => Math.ceil(text.length / 4);

/** Asks a model that speaks OpenAI's protocol. When its answer ends or the client leaves, it reports the tokens used. */
export async function complete(body: string, at: Model, report: (tokens: number) => Promise<void>) {
  const { model, messages, stream } = JSON.parse(body) ?? {};
  const streaming = stream && { stream, stream_options: { include_usage: true } };
  const answer = await fetch(at.MODEL_URL, {
    method: "POST",
    headers: { Authorization: `Bearer ${at.MODEL_KEY}`, "Content-Type": "application/json" },
    body: JSON.stringify({ model, messages, max_completion_tokens: MAX_OUTPUT_TOKENS, ...streaming }),
  }).catch(() => undefined);
  if (!answer?.ok) throw new HTTPException(answer?.status === 400 ? 400 : 502, { message: "No completion." });

  let text = "";
  const end = () => report(tokensUsed(body, text));
  const decoder = new TextDecoder();
  function transform(chunk: Uint8Array, controller: TransformStreamDefaultController) {
    text += decoder.decode(chunk, { stream: true });
    controller.enqueue(chunk);
  }
  const metered = answer.body?.pipeThrough(new TransformStream({ transform, flush: end, cancel: end }));
  const headers = { "Content-Type": stream ? "text/event-stream" : "application/json" };
  return new Response(metered, { headers });
}

/** The model's own count comes last, so a client that left pays for its prompt and for the text that it was sent. */
function tokensUsed(prompt: string, answer: string): number {
  // Quotes in what the model writes are escaped, so a prompt cannot forge these fields.
  const total = answer.match(/(?<=[^\\]"total_tokens": ?)\d+/g)?.at(-1);
  const sent = answer.match(/(?<="content": ?")(\\.|[^"\\])*/g) ?? [];
  return total ? Number(total) : tokensIn(prompt + sent.join(""));
}
