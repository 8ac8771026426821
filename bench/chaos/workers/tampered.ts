import type { BucketRecord, ClientRecord } from "../../../src/object/records.ts";
import { KeyObject as ProbedKeyObject } from "./probed.ts";

/** An object with a deliberate fault: it wakes to find each of its buckets changed in storage. */
export function tamperedObject(change: (bucket: BucketRecord) => BucketRecord): typeof ProbedKeyObject {
  return class extends ProbedKeyObject {
    constructor(ctx: DurableObjectState, env: unknown) {
      // This must come first, because Weir reads its storage as the object is constructed.
      for (const [name, record] of [...ctx.storage.kv.list<ClientRecord>({ prefix: "record/" })])
        ctx.storage.kv.put(name, { ...record, buckets: record.buckets.map(change) });
      super(ctx, env);
    }
  };
}
