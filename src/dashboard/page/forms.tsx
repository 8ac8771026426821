import type { Child } from "hono/jsx";
import { useState } from "hono/jsx/dom";
import type { JSX } from "hono/jsx/dom/jsx-runtime";
import type { StatedRate } from "./answers.ts";

/**
 * A form whose fields the browser holds, so that no render can disturb what is half typed. If `onSend` throws, the form
 * shows why.
 */
export function Form(props: { onSend(field: (name: string) => string): void; children: Child }) {
  const [error, setError] = useState<Error | undefined>(undefined);
  function send(event: Event) {
    event.preventDefault();
    const fields = new FormData(event.currentTarget as HTMLFormElement);
    try {
      props.onSend((name) => String(fields.get(name) ?? ""));
      setError(undefined);
    } catch (error) {
      setError(error as Error);
    }
  }
  return (
    <form onSubmit={send}>
      {props.children}
      <Failure error={error} />
    </form>
  );
}

interface FieldProps {
  label: string;
  width?: "narrow" | "full";
}

/** A field that shows `value`, and follows it until something else is typed. */
export function Field({ label, width, value = "", ...input }: JSX.IntrinsicElements["input"] & FieldProps) {
  function follow(element: HTMLInputElement | null) {
    if (!element || element.defaultValue === String(value)) return;
    if (element.value === element.defaultValue) element.value = String(value);
    element.defaultValue = String(value);
  }
  return (
    <label class={`field ${width ?? ""}`}>
      <span>{label}</span>
      <input
        ref={follow}
        autocomplete="off"
        autocapitalize="off"
        autocorrect="off"
        spellcheck={"false" as never}
        {...input}
      />
    </label>
  );
}

interface SelectProps {
  label: string;
  name?: string;
  /** Each option's value and its text. */
  options: [string, string][];
  value?: string;
  onChoose?(value: string): void;
}

/** The options say which is chosen. A `value` on the list would be set at every render, and pull an open list back to it. */
export function Select({ label, name, options, value: chosen, onChoose }: SelectProps) {
  return (
    <label class="field">
      <span>{label}</span>
      <select name={name} onChange={({ target }) => onChoose?.((target as HTMLSelectElement).value)}>
        {options.map(([value, text]) => (
          <option key={value} value={value} selected={value === chosen}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

/** The fields that replace `rate`, as `readRateFields` reads them. With no `burst`, Weir scales it with the rate. */
export function RateFields({ rate, burst }: { rate?: StatedRate; burst?: number }) {
  const number = { type: "number", min: "1" } as const;
  return (
    <>
      <Field label="Limit" name="limit" value={rate?.limit} required {...number} />
      {rate?.algorithm !== "concurrency" && (
        <Field label="Period" name="period" value={rate?.period ?? "1m"} width="narrow" required />
      )}
      {rate?.burst !== undefined && (
        <Field label="Burst" name="burst" value={burst} placeholder="auto" width="narrow" {...number} />
      )}
    </>
  );
}

export function Failure({ error }: { error?: Error }) {
  return error ? (
    <p class="callout danger failure" role="alert">
      {error.message}
    </p>
  ) : null;
}
