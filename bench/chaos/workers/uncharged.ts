import type { ClientRecord } from "../../../src/object/records.ts";
import { KeyObject as ProbedKeyObject } from "./probed.ts";

export { default, MonitorObject } from "./probed.ts";

/** An object with a deliberate fault: it wakes to find no credit in its storage, and so charges none after a crash. */
export class KeyObject extends ProbedKeyObject {
  constructor(ctx: DurableObjectState, env: unknown) {
    // This must come first, because Weir reads its storage as the object is constructed.
    eraseCredit(ctx.storage.kv);
    super(ctx, env);
  }
}

function eraseCredit(rows: SyncKvStorage): void {
  for (const [name, record] of [...rows.list<ClientRecord>({ prefix: "record/" })]) {
    rows.put(name, { ...record, buckets: record.buckets.map(({ credit, ...bucket }) => bucket) });
  }
}
