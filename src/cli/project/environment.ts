import { dirname, resolve } from "node:path";
import * as v from "valibot";
import { expected, parse } from "../../config/parse.ts";
import { isTable, type Table, table, text } from "../../config/values.ts";
import { show } from "../../invalid.ts";

const tableWith = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.pipe(table, v.object(entries, "this field is required"));
const listOf = <Item extends v.GenericSchema>(item: Item) =>
  v.optional(v.array(item, expected("a list")), []);
const byName = <Item extends v.GenericSchema>(item: Item) =>
  v.optional(v.pipe(table, v.record(v.string(), item)), {});
const isOn = v.optional(v.boolean(expected("true or false")));

const cache = v.optional(tableWith({ enabled: isOn }), {});
const migration = tableWith({
  new_classes: listOf(text()),
  new_sqlite_classes: listOf(text()),
  deleted_classes: listOf(text()),
  renamed_classes: listOf(tableWith({ from: text(), to: text() })),
  transferred_classes: listOf(tableWith({ to: text() })),
});
const route = v.pipe(
  v.unknown(),
  v.transform((stated) => (typeof stated === "string" ? { pattern: stated } : stated)),
  tableWith({ pattern: text(), custom_domain: isOn }),
);

/** The fields that bear on Weir, and that an environment takes from the top level unless it states them. */
const inheritedFields = v.object({
  main: v.optional(text("a path")),
  tsconfig: v.optional(text("a path")),
  alias: byName(text()),
  build: v.optional(tableWith({ command: v.optional(text()) }), {}),
  compatibility_date: v.optional(text()),
  compatibility_flags: listOf(text()),
  migrations: listOf(migration),
  exports: byName(tableWith({ storage: v.optional(text()), cache })),
  cache,
  route: v.optional(route),
  routes: listOf(route),
});

/** The fields that each environment must state for itself. */
const ownFields = v.object({
  vars: v.optional(table as v.GenericSchema<Table>, {}),
  define: byName(text()),
  durable_objects: v.optional(
    tableWith({
      bindings: listOf(tableWith({ name: text(), class_name: text(), script_name: v.optional(text()) })),
    }),
    {},
  ),
  services: listOf(
    tableWith({ binding: text(), service: v.optional(text()), entrypoint: v.optional(text()) }),
  ),
  secrets: v.optional(tableWith({ required: listOf(text()) })),
});

/** What a wrangler file says about the Worker that one command would run. The fields have wrangler's names. */
export interface Environment extends v.InferOutput<typeof inheritedFields>, v.InferOutput<typeof ownFields> {
  /** The wrangler file, and its whole content. */
  path: string;
  file: Table;
  /** This is absent for the file's top level. */
  name?: string;
  /** What the Worker is called on Cloudflare. */
  workerName?: string;
  /** The file has nothing but vars, as `weir suggest` prints them, and so describes no Worker. */
  isFragment: boolean;
}

export const environmentNamesIn = (file: Table) => (isTable(file.env) ? Object.keys(file.env) : []);

/** The part of the file that belongs to one environment alone. */
export function sectionOf(file: Table, name: string | undefined): Table {
  const names = environmentNamesIn(file);
  // Wrangler takes the top level under any name, so long as the file has no environments.
  if (!name || names.length === 0) return file;
  if (!names.includes(name))
    throw new Error(`there is no environment ${show(name)}; the environments are ${names.join(", ")}`);
  return parse(table, (file.env as Table)[name], `env.${name}`) as Table;
}

export function environmentOf(path: string, file: Table, name: string | undefined): Environment {
  const section = sectionOf(file, name);
  const inherited = parse(inheritedFields, { ...file, ...section });
  const beside = (named: string | undefined) => named && resolve(dirname(path), named);
  return {
    ...inherited,
    ...parse(ownFields, section),
    main: beside(inherited.main),
    tsconfig: beside(inherited.tsconfig),
    routes: inherited.route ? [inherited.route, ...inherited.routes] : inherited.routes,
    path,
    file,
    name: section === file ? undefined : name,
    workerName: parse(v.optional(text()), section.name ?? (file.name && `${file.name}-${name}`), "name"),
    isFragment: Object.keys(file).every((field) => field === "vars"),
  };
}

export const bindsObject = ({ durable_objects }: Environment, binding: string) =>
  durable_objects.bindings.some(({ name }) => name === binding);
