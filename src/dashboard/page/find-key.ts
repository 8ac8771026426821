import type { Client } from "../../client/client.ts";
import { isBlank } from "../../operations/key-report.ts";
import type { KeyReport } from "./answers.ts";

export interface KeyQuestion {
  text: string;
  /** A key from a list is exact. Text that somebody typed may lead to the key that it stands for. */
  isTyped?: boolean;
}

/** A question stays with the key that it led to, even once that key is reset and so no longer stands out. */
const keysFound = new WeakMap<KeyQuestion, string>();

export async function inspectKey(weir: Client, question: KeyQuestion): Promise<KeyReport> {
  const inspect = (key: string) => weir.inspect({ key, suggest: true });
  const key = question.isTyped ? keysFound.get(question) : question.text;
  const report = await (key === undefined ? findKey(question.text.trim(), inspect) : inspect(key));
  keysFound.set(question, report.key);
  return report;
}

/** Text under which nothing is stored leads to its one spelling that is in use, or else to the one that is certain. */
async function findKey(text: string, inspect: (key: string) => Promise<KeyReport>): Promise<KeyReport> {
  const asTyped = await inspect(text);
  if (!isBlank(asTyped)) return asTyped;
  const { suggestions = [], warning } = asTyped;
  const spellings = await Promise.all(
    suggestions.filter(({ needs }) => !needs).map(({ key }) => inspect(key)),
  );
  const inUse = spellings.filter((report) => !isBlank(report));
  const isCertain = ({ key }: KeyReport) => warning && (suggestions.length === 1 || key.startsWith("ip:"));
  const [meant, rival] = inUse.length > 0 ? inUse : spellings.filter(isCertain);
  return meant && !rival ? meant : asTyped;
}
