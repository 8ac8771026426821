import type { Client, Stage, StageAnswer } from "../../sim/stage/stage.ts";

/** A kind of calm traffic. */
export interface Day {
  title: string;
  /** The keys' objects run in the same process. With no rules they are idle, and the CPU time is the proxy's alone. */
  hasRules: boolean;
  /** Sends the request with this number. */
  ask(stage: Stage, visitor: Client, index: number): Promise<StageAnswer>;
}

const readers: Omit<Day, "hasRules"> = {
  title: "visitors with a pass: a page, then two files",
  ask(stage, visitor, index) {
    const { filePaths } = stage.staging;
    const path = filePaths[index % (filePaths.length + 1)];
    return stage.ask(visitor, { path, isPage: !path });
  },
};
const strangers: Omit<Day, "hasRules"> = {
  title: "every request a page with no cookie",
  ask: (stage, { address }) => stage.ask({ address, cookie: undefined }),
};

export const DAYS = [true, false].flatMap((hasRules) =>
  [readers, strangers].map((day) => ({ ...day, hasRules })),
);
export const titleOf = ({ title, hasRules }: Day) => (hasRules ? title : `${title}; no rules`);
