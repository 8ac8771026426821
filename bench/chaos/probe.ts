/** What a look into a key's object shows. */
export interface Probe {
  /** This changes when the object has been evicted. */
  instance: string;
  storedCredit: number;
  storedLeases: { permits: number; dueAtMs: number }[];
}
