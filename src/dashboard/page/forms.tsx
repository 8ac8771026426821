import type { ButtonHTMLAttributes, ComponentChildren as Children, InputHTMLAttributes } from "preact";
import { useState } from "preact/hooks";
import { Failure } from "./parts.tsx";

/** Gives what a form's field holds, by its name. */
export type Fields = (name: string) => string;

export const Button = ({ text, ...button }: ButtonHTMLAttributes & { text: string }) => (
  <button type="button" {...button}>
    {text}
  </button>
);

interface FormProps {
  onSend(field: Fields): unknown;
  /** The text of the button that sends it, and that button's class. */
  verb?: string;
  look?: string;
  isBusy?: boolean;
  children: Children;
  /** Fields that come after the button. */
  more?: Children;
}

/**
 * A form whose fields the browser holds, so that no render can disturb what is half typed. If `onSend` fails, the form
 * shows why.
 */
export function Form({ onSend, verb, look, isBusy, children, more }: FormProps) {
  const [error, setError] = useState<Error>();
  async function send(event: Event) {
    event.preventDefault();
    const fields = new FormData(event.currentTarget as HTMLFormElement);
    setError(undefined);
    try {
      await onSend((name) => String(fields.get(name) ?? ""));
    } catch (error) {
      setError(error as Error);
    }
  }
  return (
    <form onSubmit={send}>
      {children}
      {verb && <Button type="submit" class={look} aria-busy={isBusy} text={verb} />}
      {more}
      <Failure error={error} />
    </form>
  );
}

type FieldProps = InputHTMLAttributes & { label: string; width?: "narrow" | "full"; rows?: number };

/** Keys, paths and addresses are no prose. */
const AS_TYPED = {
  autocomplete: "off",
  autocapitalize: "off",
  autoCorrect: "off",
  spellcheck: false,
} as const;

/** A field that shows `value`, and follows it until something else is typed. With `rows` it takes several lines. */
export function Field({ label, width, value = "", ...attributes }: FieldProps) {
  function follow(element: HTMLInputElement | null) {
    if (!element || element.defaultValue === String(value)) return;
    if (element.value === element.defaultValue) element.value = String(value);
    element.defaultValue = String(value);
  }
  const Control = (attributes.rows ? "textarea" : "input") as "input";
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: `Control` is one.
    <label class={`field ${width ?? ""}`}>
      <small>{label}</small>
      <Control ref={follow} {...AS_TYPED} {...attributes} />
    </label>
  );
}

interface SelectProps {
  label: string;
  name?: string;
  options: string[];
  textOf?(option: string): string;
  value?: string;
  onChoose?(option: string): void;
}

/** The options say which is chosen. A `value` on the list would be set at every render, and pull an open list back to it. */
export const BareSelect = ({ label, name, options, textOf = String, value, onChoose }: SelectProps) => (
  <select name={name} aria-label={label} onChange={({ currentTarget }) => onChoose?.(currentTarget.value)}>
    {options.map((option) => (
      <option key={option} value={option} selected={option === value}>
        {textOf(option)}
      </option>
    ))}
  </select>
);

export const Select = (props: SelectProps) => (
  <div class="field">
    <small aria-hidden="true">{props.label}</small>
    <BareSelect {...props} />
  </div>
);
