import { NO_MONITOR_BINDING } from "../../config/overload.ts";
import { bindsObject, type Environment } from "./environment.ts";
import type { Project } from "./project.ts";

const CLASS_NAMES: Record<string, string | undefined> = { KEYS: "KeyObject", MONITOR: "MonitorObject" };
const FIRST_DATE_WITH_RPC = "2024-04-03";

/** Under each of these every call to an object fails, so `onError` would decide for ever, or nothing guard the origin. */
export function* mistakesInObjects({ environment, servesWeir, config }: Project): Iterable<string> {
  const { compatibility_date: date, compatibility_flags: flags } = environment;
  if (servesWeir && !bindsObject(environment, "KEYS"))
    yield "durable_objects: expected a binding named KEYS. Each environment needs its own";
  if (servesWeir && config.settings.overload && !bindsObject(environment, "MONITOR"))
    yield NO_MONITOR_BINDING;
  for (const { name, class_name, script_name } of environment.durable_objects.bindings) {
    const wanted = servesWeir ? CLASS_NAMES[name] : undefined;
    // An app that only embeds a limiter may bind it under any name, so there the class tells which object is Weir's.
    if (!wanted && class_name !== CLASS_NAMES.KEYS) continue;
    if (wanted && class_name !== wanted && Object.values(CLASS_NAMES).includes(class_name))
      yield `durable_objects: ${name} needs the class ${wanted}, and is bound to ${class_name}`;
    if (flags.includes("no_rpc"))
      yield 'compatibility_flags: Weir calls its objects by RPC, so remove "no_rpc"';
    if (date && date < FIRST_DATE_WITH_RPC && !flags.includes("rpc"))
      yield `compatibility_date: Weir calls its objects by RPC, which needs ${FIRST_DATE_WITH_RPC} or later`;
    // Another Worker's classes are declared in that Worker's file.
    if (!script_name || script_name === environment.workerName) yield* lackOfSqlite(environment, class_name);
  }
}

function* lackOfSqlite({ exports, migrations }: Environment, className: string): Iterable<string> {
  if (className in exports) {
    if (exports[className]?.storage !== "sqlite")
      yield `exports.${className}: this class needs storage = "sqlite"`;
    return;
  }
  const hasSqlite = replayMigrations(migrations).get(className);
  const need = `migrations: ${className} needs SQLite, so list it under new_sqlite_classes`;
  if (hasSqlite === undefined) yield need;
  if (hasSqlite === false)
    yield `${need} and not new_classes. If it has been deployed so, a migration must delete it first`;
}

/** The classes that exist after the last migration, and whether each has SQLite. */
function replayMigrations(migrations: Environment["migrations"]): Map<string, boolean | undefined> {
  const classes = new Map<string, boolean | undefined>();
  for (const migration of migrations) {
    for (const name of migration.deleted_classes) classes.delete(name);
    for (const { from, to } of migration.renamed_classes) {
      classes.set(to, classes.get(from));
      classes.delete(from);
    }
    for (const name of migration.new_classes) classes.set(name, false);
    for (const name of migration.new_sqlite_classes) classes.set(name, true);
    // Only the file of the Worker that it came from says what such a class has.
    for (const { to } of migration.transferred_classes) classes.set(to, true);
  }
  return classes;
}
