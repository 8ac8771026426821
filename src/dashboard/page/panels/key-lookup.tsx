import { useEffect, useRef } from "hono/jsx/dom";
import type { Propose } from "../actions.ts";
import type { Api, Config } from "../api.ts";
import { useAnswer } from "../hooks.ts";
import { Failure, Field, Form, Note, Panel } from "../parts.tsx";
import { KeyActions } from "./key-actions.tsx";
import { KeyState } from "./key-state.tsx";

interface Props {
  api: Api;
  config: Config;
  question?: { key: string };
  /** The last change, after which the key is read again. */
  done?: object;
  lookUp(key: string): void;
  propose: Propose;
}

/**
 * Keys are compared exactly, so a bare address is looked up as it is, and the panel offers the proxy's spelling of it
 * too.
 */
const looksLikeAddress = (key: string) => /^([\d.]{7,15}|[\da-f]*:[\da-f]*:[\da-f:]*\/\d+)$/.test(key.trim());

export function KeyLookup({ api, config, question, done, lookUp, propose }: Props) {
  const { answer, error, isLoading } = useAnswer(question && (() => api.read("inspect", question)), [
    question,
    done,
  ]);
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (!question || !input.current) return;
    input.current.value = question.key;
    const panel = input.current.closest("section");
    panel?.querySelector("button")?.focus({ preventScroll: true });
    panel?.scrollIntoView();
  }, [question]);

  return (
    <Panel id="key" title="Look up a key">
      <Form onSend={(field) => lookUp(field("key"))}>
        <Field ref={input} label="Key" name="key" placeholder="ip:192.0.2.7" required />
        <button type="submit" aria-busy={String(isLoading)}>
          Look up
        </button>
      </Form>
      <Failure error={error} />
      {!question && <Note>See what a key has left, then reset it, block it or give it its own rate.</Note>}
      {answer && (
        <div class={`result ${isLoading ? "stale" : ""}`}>
          <code class="subject">{answer.key}</code>
          {looksLikeAddress(answer.key) && (
            <Note>
              The proxy counts this address under{" "}
              <button type="button" class="key" onClick={() => lookUp(`ip:${answer.key.trim()}`)}>
                ip:{answer.key.trim()}
              </button>
            </Note>
          )}
          <KeyState report={answer} propose={propose} />
          <KeyActions report={answer} config={config} propose={propose} />
        </div>
      )}
    </Panel>
  );
}
