import { filingOf } from "../../engine/directory.ts";
import { execute } from "../../engine/execute.ts";
import { KeyState } from "../../engine/key-state.ts";
import { unwrap } from "../../error.ts";
import type { Backend } from "../backend.ts";
import { refile } from "../directory.ts";
import type { Host } from "../host.ts";

/** The engine with no object around it. */
export function memoryBackend(host: Pick<Host, "now" | "random">): Backend {
  const states = new Map<string, KeyState>();
  const backend: Backend = {
    async send(key, command) {
      const state = states.get(key) ?? new KeyState(host.random);
      states.set(key, state);
      const historiesBefore = state.histories.size;
      const reply = execute(state, command, host.now());
      // Nothing is stored, so the list of changes would only grow.
      state.takeChanges();
      if (state.histories.size > historiesBefore)
        await Promise.all(
          Array.from(state.histories.values(), (history) => backend.send(...filingOf(history))),
        );
      return refile(backend, key, command, unwrap(reply));
    },
  };
  return backend;
}
