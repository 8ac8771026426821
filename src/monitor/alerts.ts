import { type AlertCondition, type AlertSettings, CONDITIONS } from "../config/alerts.ts";
import { log } from "../log.ts";
import { EVIDENCE_OF, judge, type Standing } from "./conditions.ts";
import type { Outbox } from "./outbox.ts";
import type { Alert, Summary } from "./protocol.ts";
import { type AlertChange, messageOf } from "./webhook.ts";

const FORMAT_VERSION = 1;
const RECORD = "alerts";

interface AlertsRecord {
  version: number;
  standings: Partial<Record<AlertCondition, Standing>>;
}

/** The conditions that hold. Their thresholds come with each report, as the monitor cannot see settings made in code. */
export class Alerts {
  readonly #kv: SyncKvStorage;
  readonly #outbox: Outbox;
  readonly #record: AlertsRecord;
  #isUnsaved = false;

  constructor(kv: SyncKvStorage, outbox: Outbox) {
    this.#kv = kv;
    this.#outbox = outbox;
    const stored = kv.get<AlertsRecord>(RECORD);
    this.#record = stored?.version === FORMAT_VERSION ? stored : { version: FORMAT_VERSION, standings: {} };
  }

  get holding(): Alert[] {
    return CONDITIONS.flatMap((condition) => {
      const alert = this.#record.standings[condition]?.alert;
      return alert ? [{ condition, ...alert }] : [];
    });
  }

  /** Judges one report, and tells of each condition that begins or ends with it. */
  hear(summary: Summary, settings: AlertSettings, nowMs: number): void {
    for (const condition of CONDITIONS) {
      const threshold = settings[condition];
      if (!threshold) continue;
      const before = this.#record.standings[condition] ?? {};
      const after = judge(before, EVIDENCE_OF[condition](summary), { ...settings, threshold }, nowMs);
      if (after === before) continue;
      this.#record.standings[condition] = after;
      this.#isUnsaved = true;
      if (after.alert && !before.alert) this.#tell({ condition, ...after.alert }, settings, nowMs);
      // The trouble ended with the first report that spoke against it, and the rest was the wait to be sure.
      if (before.alert && !after.alert)
        this.#tell(
          { condition, ...before.alert, endedAtMs: before.doubt?.sinceMs ?? nowMs },
          settings,
          nowMs,
        );
    }
  }

  save(): void {
    if (this.#isUnsaved) this.#kv.put(RECORD, this.#record);
    this.#isUnsaved = false;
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
