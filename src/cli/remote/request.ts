import type { Command } from "commander";
import * as v from "valibot";
import { MAX_WAIT_MS } from "../../bounds.ts";
import { duration } from "../../config/duration.ts";
import { parse } from "../../config/parse.ts";
import { tidyNumber } from "../../config/values.ts";
import { WeirError } from "../../error.ts";
import { show } from "../../invalid.ts";
import { type Method, OPERATIONS } from "../../operations/table.ts";
import { UsageError } from "../failure.ts";
import { type Field, fieldsOf } from "./fields.ts";
import { readInline } from "./inline.ts";

const NOTHING = /^(null|none|off)$/i;
const HEADER_LINE = /^\s*([\w-]+):\s*(.*)$/s;

/** Makes an operation's request from its command line. It is validated here, so that a mistake needs no server. */
export function readRequest(command: Command, method: Method): object {
  const fields = fieldsOf(method);
  const args = [...command.args];
  const usage = `Usage: weir ${command.name()} ${command.usage()}`;
  const request: Record<string, unknown> = {};
  try {
    for (const field of fields) {
      const flagged: string[] | true | undefined = command.opts()[field.name];
      const typed = flagged ?? takeArguments(field, args);
      if (typed === true) request[field.name] = true;
      else if (typed.length > 0) request[field.name] = readField(field, typed);
      else if (field.isRequired)
        throw new UsageError(`${labelOf(field)} is missing: ${field.help}.\n${usage}`);
    }
    if (args[0] !== undefined) throw new UsageError(`${show(args[0])} is one argument too many.\n${usage}`);
    parse(OPERATIONS[method].request, request);
  } catch (error) {
    throw error instanceof WeirError ? new UsageError(inCommandTerms(error.message, fields)) : error;
  }
  return request;
}

/** A duration is a flag, but people also type it as the last argument. */
function takeArguments({ name, kind, isArgument, schema }: Field, args: string[]): string[] {
  if (isArgument) return args.splice(0, kind === "list" ? Infinity : 1);
  return name === "duration" && (v.is(schema, args[0]) || /^\d/.test(args[0] ?? "")) ? args.splice(0, 1) : [];
}

const labelOf = ({ isArgument, placeholder, flag }: Field) => (isArgument ? placeholder : flag);

/** A message starts with the field as JSON names it, and here it was typed as an argument or a flag. */
function inCommandTerms(message: string, fields: Field[]): string {
  return message
    .replace("expected an object", "expected fields such as limit=5,period=1m")
    .replace(/^\w+/, (name) => {
      const field = fields.find((field) => field.name === name);
      return field ? labelOf(field) : name;
    });
}

function readField(field: Field, typed: string[]): unknown {
  const { name, kind } = field;
  if (kind === "list") return typed.flatMap((text) => readInline(text, name));
  if (kind === "map") return Object.assign({}, ...typed.map((text) => readEntries(text, name)));
  if (typed.length > 1) throw new WeirError(400, `${name}: given more than once`);
  return readValue(field, typed[0] as string);
}

function readEntries(text: string, name: string): unknown {
  const [, header, value] = HEADER_LINE.exec(text) ?? [];
  const entries = header ? { [header]: value } : readInline(text, name);
  if (typeof entries === "object") return entries;
  throw new WeirError(400, `${name}: expected a name and a value, as in "Accept: text/html"`);
}

/** Text that the schema takes as it is stays as it is, so a key is never mistaken for a number or for JSON. */
function readValue({ name, schema, kind }: Field, text: string): unknown {
  if (name.endsWith("Ms"))
    return /[a-z]/i.test(text) ? parse(duration(0, MAX_WAIT_MS), text, name) : tidyNumber(text);
  const word = text.trim().toLowerCase();
  if (name === "change" && word === "off")
    throw new WeirError(
      400,
      'change: "off" is ambiguous; "null" ends a change, and shadow=true refuses nobody',
    );
  const isAccepted = v.is(schema, text);
  // "none" could be the name of a plan, so only "null" clears a field that would take the word itself.
  if (NOTHING.test(word) && v.is(schema, null) && (word === "null" || !isAccepted)) return null;
  return isAccepted || kind !== "table" ? text : readInline(text, name);
}
