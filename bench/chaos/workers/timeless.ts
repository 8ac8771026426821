import { stopClock } from "./stop-clock.ts";

export { default, KeyObject, MonitorObject } from "./probed.ts";

stopClock();
