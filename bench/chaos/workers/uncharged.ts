import { tamperedObject } from "./tampered.ts";

export { default, MonitorObject } from "./timeless.ts";

/** It finds no credit in its storage, and so charges none after a crash. */
export const KeyObject = tamperedObject(({ credit, ...bucket }) => bucket);
