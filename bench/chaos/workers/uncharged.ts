import { stopClock } from "./stop-clock.ts";
import { tamperedObject } from "./tampered.ts";

export { default, MonitorObject } from "./probed.ts";

stopClock();

/** It finds no credit in its storage, and so charges none after a crash. */
export const KeyObject = tamperedObject(({ credit, ...bucket }) => bucket);
