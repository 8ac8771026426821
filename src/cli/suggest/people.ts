import { hashOf } from "../../overload/places.ts";
import type { LogEntry } from "../logs/entry.ts";
import { EDITED_SITE, showsEditor } from "./editors.ts";
import { isPart } from "./pages.ts";
import { detached, makeRoom, NameSet } from "./tallies.ts";

/** If fewer addresses than this load a page's parts, those are served from elsewhere, or are not logged. */
const MIN_BROWSERS = 20;
/** An address that makes this many requests in a quarter of an hour has stayed to look around. */
const STAYING_FROM = 3;
/** An address with this many user agents is taken to stand for many people. */
const CROWD_AGENTS = 10;
const MAX_FOLLOWED = 20_000;

/** Learns who is behind a log's addresses. */
export class People {
  readonly addresses = new NameSet();
  readonly editors = new NameSet();
  /** Whether the site has editors, though perhaps none was at work. */
  isEdited = false;
  readonly #browsers = new NameSet();
  readonly #stayers = new NameSet();
  readonly #busiest = new Map<string, { requests: number; agents: number[] }>();

  count(entry: LogEntry, path: string, address: string, inQuarter: number): void {
    const isEditor = showsEditor(entry);
    this.addresses.add(address);
    if (isEditor) this.editors.add(address);
    if (isEditor || isPart(path)) this.#browsers.add(address);
    if (isEditor || inQuarter >= STAYING_FROM) this.#stayers.add(address);
    this.isEdited ||= isEditor || (entry.status === 200 && EDITED_SITE.test(path));

    let known = this.#busiest.get(address);
    if (!known) {
      makeRoom(this.#busiest, MAX_FOLLOWED, ({ requests }) => requests);
      known = { requests: 0, agents: [] };
      this.#busiest.set(detached(address), known);
    }
    known.requests++;
    const agent = known.agents.length < CROWD_AGENTS && entry.headers.get("user-agent");
    if (agent && !known.agents.includes(hashOf(agent))) known.agents.push(hashOf(agent));
  }

  /** The addresses that have shown themselves to be people. */
  get readers(): NameSet {
    return this.#browsers.size >= MIN_BROWSERS ? this.#browsers : this.#stayers;
  }

  /** A CDN whose ranges are not known gives itself away by speaking for many browsers from each address. */
  areCrowds(isOrdinary: (address: string) => boolean): boolean {
    let margin = 0;
    for (const [address, { requests, agents }] of this.#busiest)
      if (isOrdinary(address)) margin += agents.length >= CROWD_AGENTS ? requests : -requests;
    return margin > 0;
  }
}
