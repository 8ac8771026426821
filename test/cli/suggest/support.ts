import { findFiles } from "../../../src/cli/logs/log-files.ts";
import { readLogs } from "../../../src/cli/logs/read-logs.ts";
import { replay } from "../../../src/cli/replay/replay.ts";
import { suggest } from "../../../src/cli/suggest/suggest.ts";
import { parseConfig } from "../../../src/config/config.ts";
import { combinedLog, folderWith } from "../../support/access-log.ts";

export const inOrder = (requests) => requests.toSorted((a, b) => a.ms - b.ms);

function readerOf(requests, write) {
  const path = folderWith({ log: write(inOrder(requests)) })("log");
  return () => readLogs(findFiles([path]));
}

export const run = (requests, vars = {}, write = combinedLog) =>
  suggest(readerOf(requests, write), parseConfig(vars));

export const replayUnder = (vars, requests, write = combinedLog) =>
  replay(readerOf(requests, write)(), parseConfig(vars));
