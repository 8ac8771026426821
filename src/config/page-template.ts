import { html } from "hono/html";
import { unexpected } from "./parse.ts";

/** What a person is told when Weir turns a navigation away. It holds no text from the request. */
export interface Notice {
  status: number;
  title: string;
  message: string;
  retryAfterSeconds?: number;
}

export type PageTemplate = (notice: Notice) => string;

const PLACEHOLDER = /\{\{\s*([\w-]+)\s*\}\}/g;

const VALUES = new Map<string, (notice: Notice) => string | number>([
  ["status", ({ status }) => status],
  ["message", ({ message }) => message],
  ["retryafter", ({ retryAfterSeconds }) => retryAfterSeconds ?? ""],
]);

const readerOf = (name: string) => VALUES.get(name.toLowerCase().replace(/[-_]/g, ""));

/** Reads the setting `refusalPage`. */
export function readPageTemplate(source: string): PageTemplate {
  if (!source.includes("<")) throw unexpected("the page's HTML itself", source);
  for (const [placeholder, name = ""] of source.matchAll(PLACEHOLDER))
    if (!readerOf(name)) throw unexpected("{{status}}, {{message}} or {{retryAfter}}", placeholder);
  return (notice) =>
    source.replace(PLACEHOLDER, (_placeholder, name) => `${html`${readerOf(name)?.(notice)}`}`);
}
