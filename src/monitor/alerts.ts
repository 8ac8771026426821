import { ANY_HOST, type ByOrigin, joinByOrigin } from "../by-origin.ts";
import { type AlertCondition, CONDITIONS } from "../config/alerts.ts";
import { log } from "../log.ts";
import {
  type ConditionState,
  changedAtMs,
  type Findings,
  findingsOnOrigin,
  findingsOnSite,
  judge,
} from "./conditions.ts";
import type { Outbox } from "./outbox.ts";
import type { Alert, AlertTerms, Report } from "./protocol.ts";
import { followSilence, isHang, type Silence } from "./silence.ts";
import { originsIn } from "./tally.ts";
import { type AlertChange, messageOf } from "./webhook.ts";

const FORMAT_VERSION = 1;
const RECORD = "alerts";
/** While a third of the requests fail, a few good ones in a row are common, and are no recovery. */
const RECOVERING_AFTER_MS = 10_000;

interface Health {
  standings: Partial<Record<AlertCondition, ConditionState>>;
  silence?: Silence;
  /** When the origin was last known to hang. */
  hungUntilMs?: number;
}

/** Its own standings are those of the whole site, and of the origin "*". */
interface AlertsRecord extends Health {
  version: number;
  others?: ByOrigin<Health>;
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

  /** One that is about an origin has that origin's name. */
  holding(nowMs: number): Alert[] {
    const healths = [...joinByOrigin<Health>(this.#record, this.#record.others)];
    return CONDITIONS.flatMap((condition) =>
      healths.flatMap(([origin, { standings }]) => {
        const { alert, clearSinceMs = nowMs } = standings[condition] ?? {};
        const isRecovering = nowMs - clearSinceMs >= RECOVERING_AFTER_MS;
        return alert ? [{ condition, ...alert, isRecovering, ...(origin !== ANY_HOST && { origin }) }] : [];
      }),
    );
  }

  /** Judges one report, and tells of each condition that begins or ends with it. */
  hear({ summary, notes, otherNotes }: Report, terms: AlertTerms, nowMs: number): void {
    this.#judge(this.#record, findingsOnSite(summary), terms, nowMs);
    const [parts, allNotes] = [new Map(originsIn(summary)), joinByOrigin(notes, otherNotes)];
    for (const name of new Set([...parts.keys(), ...allNotes.keys()])) {
      const health = this.#healthOf(name);
      const report = { ...parts.get(name), notes: allNotes.get(name) };
      if (isHang(health.silence, terms) && report.origin) health.hungUntilMs = nowMs;
      health.silence = followSilence(health.silence, report, terms, nowMs);
      const findings = findingsOnOrigin(report, summary, health.hungUntilMs);
      this.#judge(health, findings, terms, nowMs, terms.namesOrigins ? name : undefined);
    }
  }

  save(): void {
    const current = JSON.stringify(this.#record);
    if (current !== this.#saved) this.#kv.put(RECORD, this.#record);
    this.#saved = current;
  }

  #healthOf(name: string): Health {
    if (name === ANY_HOST) return this.#record;
    const { others = [] } = this.#record;
    const known = others.find(([other]) => other === name)?.[1];
    const health = known ?? { standings: {} };
    if (!known) this.#record.others = [...others, [name, health]];
    return health;
  }

  #judge(
    { standings, silence }: Health,
    findings: Findings,
    terms: AlertTerms,
    nowMs: number,
    origin?: string,
  ): void {
    for (const condition of CONDITIONS) {
      const [threshold, evidence] = [terms[condition], findings[condition]];
      if (!threshold || !evidence) continue;
      const before = standings[condition] ?? {};
      const after: ConditionState =
        condition === "originErrors" && isHang(silence, terms)
          ? { alert: before.alert ?? { sinceMs: silence.sinceMs, share: 1 } }
          : judge(before, evidence, { ...terms, threshold }, nowMs);
      // A condition at rest has no entry, as in a record that was never written.
      standings[condition] = after.alert || after.doubt ? after : undefined;
      if (after.alert && !before.alert) this.#tell({ condition, origin, ...after.alert }, terms, nowMs);
      if (before.alert && !after.alert)
        this.#tell(
          { condition, origin, ...before.alert, endedAtMs: changedAtMs(before, nowMs) },
          terms,
          nowMs,
        );
    }
  }

  /** The change and its message are written together, so that a restart neither loses the message nor repeats it. */
  #tell(change: AlertChange, { name }: AlertTerms, nowMs: number): void {
    const text = messageOf(change, name);
    const hasEnded = change.endedAtMs !== undefined;
    log(hasEnded ? "info" : "error", hasEnded ? "alert-ended" : "alert-began", {
      condition: change.condition,
      origin: change.origin,
      text,
    });
    this.#outbox.add(text, nowMs);
    this.save();
  }
}
