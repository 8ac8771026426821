const MAX_SHOWN_CHARACTERS = 80;

/** A reader throws this to say what is wrong with the value it was given. */
export class Invalid extends Error {
  /** The path to the fault within that value. */
  readonly path: (string | number)[];

  constructor(cause: string, ...path: (string | number)[]) {
    super(cause);
    this.path = path;
  }
}

export function shorten(text: string): string {
  return text.length > MAX_SHOWN_CHARACTERS ? `${text.slice(0, MAX_SHOWN_CHARACTERS)}…` : text;
}

/** A value as a message quotes it. A container is only named, as it may be huge, deep or circular. */
export function show(value: unknown): string {
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "a list" : "an object";
  return shorten(typeof value === "string" ? JSON.stringify(value) : String(value));
}
