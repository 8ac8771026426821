/** What the run tells each Worker of the world around it. */
export interface Conditions {
  nowMs: number;
  outage?: "down" | "answers lost" | "answers late";
  /** The object that lists the customers fails, whoever calls it. */
  isListDown?: boolean;
  /** The keys whose alarms are to fire now, if they are due. */
  alarmsOf?: string[];
}
