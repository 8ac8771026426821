import { ask, askOrFailOpen } from "./ask.ts";
import { type GuardOptions, readOptions } from "./options.ts";
import { questionsFrom } from "./question.ts";

/**
 * The steps of a guard. The Hono middleware takes them itself, since awaiting the whole guard would add a promise to
 * every request.
 */
export function createGate<Context>(options: GuardOptions<Context>, name: string) {
  const { style, failOpen } = readOptions(options, name);
  return { style, questionOf: questionsFrom(options), ask: failOpen ? askOrFailOpen : ask };
}
