import { bindsObject, type Environment } from "./environment.ts";

/* Under each of these mistakes every call to an object fails, so `onError` would make every decision, for ever. */

const CLASS_NAMES: Record<string, string | undefined> = { KEYS: "KeyObject", MONITOR: "MonitorObject" };
const FIRST_DATE_WITH_RPC = "2024-04-03";

/** An app that only embeds a limiter may bind it under any name, so there the class tells which object is Weir's. */
export function requireWorkingObjects(environment: Environment, servesWeir: boolean): void {
  if (servesWeir && !bindsObject(environment, "KEYS"))
    throw new Error("durable_objects: expected a binding named KEYS. Each environment needs its own");
  for (const { name, class_name, script_name } of environment.durable_objects.bindings) {
    const wanted = servesWeir ? CLASS_NAMES[name] : undefined;
    if (!wanted && class_name !== CLASS_NAMES.KEYS) continue;
    if (wanted && class_name !== wanted && Object.values(CLASS_NAMES).includes(class_name))
      throw new Error(`durable_objects: ${name} needs the class ${wanted}, and is bound to ${class_name}`);
    requireRpc(environment);
    // Another Worker's classes are declared in that Worker's file.
    if (!script_name || script_name === environment.workerName) requireSqlite(environment, class_name);
  }
}

function requireRpc({ compatibility_date: date, compatibility_flags: flags }: Environment): void {
  if (flags.includes("no_rpc"))
    throw new Error('compatibility_flags: Weir calls its objects by RPC, so remove "no_rpc"');
  if (date && date < FIRST_DATE_WITH_RPC && !flags.includes("rpc"))
    throw new Error(
      `compatibility_date: Weir calls its objects by RPC, which needs ${FIRST_DATE_WITH_RPC} or later`,
    );
}

function requireSqlite({ exports, migrations }: Environment, className: string): void {
  if (className in exports) {
    if (exports[className]?.storage === "sqlite") return;
    throw new Error(`exports.${className}: this class needs storage = "sqlite"`);
  }
  const hasSqlite = replayMigrations(migrations).get(className);
  if (hasSqlite) return;
  const need = `migrations: ${className} needs SQLite, so list it under new_sqlite_classes`;
  const ifDeployed = "If it has been deployed so, a migration must delete it first";
  throw new Error(hasSqlite === undefined ? need : `${need} and not new_classes. ${ifDeployed}`);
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
