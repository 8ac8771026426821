import { type AlertCondition, type AlertSettings, CONDITIONS } from "../config/alerts.ts";
import { log } from "../log.ts";
import { type ConditionState, changedAtMs, evidenceIn, judge } from "./conditions.ts";
import type { Outbox } from "./outbox.ts";
import type { Alert, Report } from "./protocol.ts";
import { followSilence, isHang, type Silence } from "./silence.ts";
import { type AlertChange, messageOf } from "./webhook.ts";

const FORMAT_VERSION = 1;
const RECORD = "alerts";
/** While a third of the requests fail, a few good ones in a row are common, and are no recovery. */
const RECOVERING_AFTER_MS = 10_000;

interface AlertsRecord {
  version: number;
  standings: Partial<Record<AlertCondition, ConditionState>>;
  silence?: Silence;
  /** When the origin was last known to hang. */
  hungUntilMs?: number;
}

/** The conditions that hold. Their thresholds come with each report, as the monitor cannot see settings made in code. */
export class Alerts {
  readonly #kv: SyncKvStorage;
  readonly #outbox: Outbox;
  readonly #record: AlertsRecord;
  /** The record as it was last written, in JSON. Most reports change nothing, and cost no row. */
  #saved: string;

  constructor(kv: SyncKvStorage, outbox: Outbox) {
    this.#kv = kv;
    this.#outbox = outbox;
    const stored = kv.get<AlertsRecord>(RECORD);
    this.#record = stored?.version === FORMAT_VERSION ? stored : { version: FORMAT_VERSION, standings: {} };
    this.#saved = JSON.stringify(this.#record);
  }

  holding(nowMs: number): Alert[] {
    return CONDITIONS.flatMap((condition) => {
      const { alert, clearSinceMs = nowMs } = this.#record.standings[condition] ?? {};
      const isRecovering = nowMs - clearSinceMs >= RECOVERING_AFTER_MS;
      return alert ? [{ condition, ...alert, isRecovering }] : [];
    });
  }

  /** Judges one report, and tells of each condition that begins or ends with it. */
  hear(report: Report, settings: AlertSettings, nowMs: number): void {
    const hang = this.#followHang(report, settings, nowMs);
    const evidence = evidenceIn(report, this.#record.hungUntilMs);
    for (const condition of CONDITIONS) {
      const threshold = settings[condition];
      if (!threshold) continue;
      const before = this.#record.standings[condition] ?? {};
      const after: ConditionState =
        hang && condition === "originErrors"
          ? { alert: before.alert ?? { sinceMs: hang.sinceMs, share: 1 } }
          : judge(before, evidence[condition], { ...settings, threshold }, nowMs);
      // A condition at rest has no entry, as in a record that was never written.
      this.#record.standings[condition] = after.alert || after.doubt ? after : undefined;
      if (after.alert && !before.alert) this.#tell({ condition, ...after.alert }, settings, nowMs);
      if (before.alert && !after.alert)
        this.#tell({ condition, ...before.alert, endedAtMs: changedAtMs(before, nowMs) }, settings, nowMs);
    }
  }

  save(): void {
    const current = JSON.stringify(this.#record);
    if (current !== this.#saved) this.#kv.put(RECORD, this.#record);
    this.#saved = current;
  }

  /** Gives the origin's silence after this report, if it amounts to a hang. */
  #followHang(report: Report, settings: AlertSettings, nowMs: number): Silence | undefined {
    const record = this.#record;
    if (isHang(record.silence, settings) && report.summary.origin) record.hungUntilMs = nowMs;
    record.silence = followSilence(record.silence, report, settings, nowMs);
    return isHang(record.silence, settings) ? record.silence : undefined;
  }

  /** The change and its message are written together, so that a restart neither loses the message nor repeats it. */
  #tell(change: AlertChange, { name }: AlertSettings, nowMs: number): void {
    const text = messageOf(change, name);
    const hasEnded = change.endedAtMs !== undefined;
    log(hasEnded ? "info" : "error", hasEnded ? "alert-ended" : "alert-began", {
      condition: change.condition,
      text,
    });
    this.#outbox.add(text, nowMs);
    this.save();
  }
}
