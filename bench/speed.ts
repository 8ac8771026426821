import { Arena, type Entrant, type Round } from "./arena.ts";
import { driftOf, imitate } from "./imitation.ts";
import type { Options } from "./options.ts";
import type { LoadRequest } from "./traffic.ts";

export interface Speeds {
  /** The rounds that counted. */
  rounds: Map<Entrant, Round[]>;
  discarded: string[];
}

/** A workload's contenders take turns, so that a slow spell of the machine falls on all of them alike. */
export async function measureSpeeds(entrants: Entrant[], options: Options): Promise<Speeds> {
  const arena = await Arena.open(entrants);
  const rounds = new Map(entrants.map((entrant) => [entrant, [] as Round[]]));
  try {
    for (const workload of new Set(entrants.map((entrant) => entrant.workload))) {
      console.error(`timing: ${workload.title}`);
      const rivals = entrants.filter((entrant) => entrant.workload === workload);
      const imitations = imitationsAmong(rivals);
      await arena.waitForEviction();
      for (const entrant of rivals) await arena.warmUp(entrant);
      for (let round = 0; round < options.rounds; round++) {
        if (workload.keys === "new") await arena.waitForEviction();
        for (const { imitation, model } of imitations) {
          const [sample] = (await arena.requestsOf(model)) as [LoadRequest];
          await imitate(arena.runtime.urlOf(imitation.name), arena.runtime.urlOf(model.name), sample);
        }
        // Each round starts with another contender, so none always runs in the same one's wake.
        const first = round % rivals.length;
        const results = new Map<Entrant, Round>();
        for (const entrant of [...rivals.slice(first), ...rivals.slice(0, first)]) {
          for (const rival of rivals) await arena.keepWarm(rival);
          const result = await arena.round(entrant, options.seconds);
          if (result) results.set(entrant, result);
        }
        for (const { imitation, model } of imitations) {
          const [imitated, modelled] = [results.get(imitation), results.get(model)];
          const drift = imitated && modelled && driftOf(imitated, modelled);
          if (!drift) continue;
          arena.discarded.push(`${workload.title}, ${imitation.contender.label}: ${drift}`);
          results.delete(imitation);
        }
        // Rounds are compared in pairs, so one counts for all or for none.
        if (results.size < rivals.length) continue;
        for (const [entrant, result] of results) rounds.get(entrant)?.push(result);
      }
    }
    return { rounds, discarded: arena.discarded };
  } finally {
    await arena.runtime.stop();
  }
}

function imitationsAmong(rivals: Entrant[]): { imitation: Entrant; model: Entrant }[] {
  return rivals.flatMap((imitation) =>
    rivals
      .filter(({ contender }) => contender === imitation.contender.model)
      .map((model) => ({ imitation, model })),
  );
}
