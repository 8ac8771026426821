import type { Contender } from "./contenders.ts";

/** What is observed of a Worker from outside its own code. `bench/workers` has a file for each. */
interface Wrappers {
  isCounting?: boolean;
  isFollowing?: boolean;
}

/** The source of a Worker that wraps the contender's. */
export function wrapped({ entry, objects = {} }: Contender, { isCounting, isFollowing }: Wrappers) {
  const countedClasses = Object.entries(isCounting ? objects : {}).map(
    ([binding, name]) => `export const ${name} = countingObject(worker.${name}, "${binding}");`,
  );
  const counted = isCounting ? "countingWorker(worker.default)" : "worker.default";
  const source = `
    import * as worker from "./${entry}";
    import { countingObject, countingWorker } from "./bench/workers/counting.ts";
    import { followingWorker } from "./bench/workers/following.ts";
    export * from "./${entry}";
    ${countedClasses.join("\n")}
    export default ${isFollowing ? `followingWorker(${counted})` : counted};`;
  return { source };
}
