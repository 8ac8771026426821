import { EMPTY_LOG } from "../../../src/algorithms/grant-log.ts";
import { tamperedObject } from "./tampered.ts";

export { default, MonitorObject } from "./probed.ts";

/** It finds no leases in its storage, and so grants again what was granted from them. Nothing else is queued here. */
export const KeyObject = tamperedObject(({ tabs, usage, ...bucket }) => ({
  ...bucket,
  usage: { ...usage, queue: EMPTY_LOG },
}));
