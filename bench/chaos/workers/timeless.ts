import "./set-clock.ts";

export { default, KeyObject, MonitorObject } from "./probed.ts";
