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

export function Field({ label, width, ...input }: JSX.IntrinsicElements["input"] & FieldProps) {
  return (
    <label class={`field ${width ?? ""}`}>
      <span>{label}</span>
      <input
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

export function Select({ label, options, onChoose, ...select }: SelectProps) {
  return (
    <label class="field">
      <span>{label}</span>
      <select {...select} onChange={({ target }) => onChoose?.((target as HTMLSelectElement).value)}>
        {options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

/** The fields that replace `rate`, as `readRateFields` reads them. */
export function RateFields({ rate }: { rate?: StatedRate }) {
  const number = { type: "number", min: "1", width: "narrow" } as const;
  return (
    <>
      <Field label="Limit" name="limit" value={rate?.limit ?? ""} required {...number} />
      {rate?.algorithm !== "concurrency" && (
        <Field label="Period" name="period" value={rate?.period ?? "1m"} width="narrow" required />
      )}
      {rate?.burst !== undefined && <Field label="Burst" name="burst" placeholder="auto" {...number} />}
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
