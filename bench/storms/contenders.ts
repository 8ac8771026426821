import { execFile } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { freePort, HOST, Installation } from "../../harness/apps/installation.ts";
import { searchPath } from "../../harness/apps/programs.ts";
import { bundle, ROOT } from "../../harness/bundle.ts";
import type { Checkout } from "../../harness/release.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { shippedVars } from "../../harness/shipped.ts";
import type { Site } from "./sites.ts";

const ISOLATES = 8;
/** The peers let in newcomers, and those who wait, each at this share of the capacity. Two such ranks can fill it. */
const ENTRY_LOAD = 0.15;

/** What stands between the cast and the site. */
export interface Contender {
  label: string;
  /** It uses so little of the machine that its storms can be played side by side. */
  isLight: boolean;
  /** A request goes to any one of the `urls`. */
  start(site: Site): Promise<{ urls: string[]; stop(): Promise<void> }>;
}

export const UNGUARDED: Contender = {
  label: "nothing",
  isLight: true,
  start: async ({ url }) => ({ urls: [url], stop: async () => {} }),
};

/** Weir with its shipped file and only `ORIGIN` set, as front Workers and one more Worker that holds their objects. */
export function shippedWeir(checkout?: Checkout): Contender {
  const build = (source: string) => (checkout?.bundle ?? bundle)({ source });
  const pathOf = (file: string) => JSON.stringify(join(ROOT, file));
  return {
    label: checkout ? `Weir at ${checkout.commit.slice(0, 7)}` : "Weir",
    isLight: false,
    async start({ url }) {
      const home = await build(`
        import * as worker from "./src/index.ts";
        import { slowAtFirstUse } from ${pathOf("bench/distance/workers/far.ts")};
        export const KeyObject = slowAtFirstUse(worker.KeyObject);
        export const MonitorObject = worker.MonitorObject;
        export default worker.default;`);
      const front = await build(`
        import worker from "./src/index.ts";
        import { moveObjectsAway } from ${pathOf("bench/distance/workers/far.ts")};
        moveObjectsAway();
        export default worker;`);
      const vars = { ...shippedVars(checkout?.directory), ORIGIN: url };
      const workerOf = async (name: string, script: string) => ({
        ...(await weir(vars, { name, objectsOf: "home" })),
        script,
      });
      const names = Array.from({ length: ISOLATES }, (_, isolate) => `front-${isolate}`);
      const workers = [workerOf("home", home), ...names.map((name) => workerOf(name, front))];
      const runtime = await Runtime.startWithoutDisk(...(await Promise.all(workers)));
      return { urls: names.map((name) => runtime.urlOf(name)), stop: () => runtime.stop() };
    },
  };
}

const PEERS = {
  nginx: { label: "nginx", file: "nginx.conf", args: ["-p", ".", "-e", "stderr", "-c"] },
  haproxy: { label: "HAProxy", file: "haproxy.cfg", args: ["-db", "-f"] },
};
export type PeerName = keyof typeof PEERS;
export const isPeer = (name: string): name is PeerName => Object.hasOwn(PEERS, name);

/** A proxy with its configuration from this folder, which is told the site's size. */
export function peer(name: PeerName): Contender {
  const { label, file, args } = PEERS[name];
  return {
    label,
    isLight: true,
    async start(site) {
      const { url, stop } = await Installation.create(name, async (installation) => {
        const address = `${HOST}:${await freePort()}`;
        const values: Record<string, string | number> = { address, ...valuesOf(site) };
        const template = await readFile(new URL(file, import.meta.url), "utf8");
        const configuration = template.replace(/{{(\w+)}}/g, (_, key: string) => `${values[key]}`);
        await writeFile(join(installation.folder, file), configuration);
        await installation.serve(name, [...args, file], `http://${address}/ready`);
        return `http://${address}`;
      });
      return { urls: [url], stop };
    },
  };
}

function valuesOf({ url, workers, staging: { capacityPerSecond } }: Site) {
  const pagesIn = (seconds: number) => Math.ceil(capacityPerSecond * seconds);
  return {
    origin: new URL(url).host,
    workersAndOne: workers + 1,
    workersAndTwo: workers + 2,
    pagesInATenthOfASecond: pagesIn(0.1),
    pagesInAFifthOfASecond: pagesIn(0.2),
    pagesInASecond: pagesIn(1),
    entriesPerSecond: pagesIn(ENTRY_LOAD),
    entriesInThreeSeconds: pagesIn(3 * ENTRY_LOAD),
  };
}

export async function versionOf(name: PeerName): Promise<string> {
  const { stdout, stderr } = await promisify(execFile)(name, ["-v"], { env: { PATH: searchPath() } }).catch(
    (cause) => {
      throw new Error(`${name} did not run: \`apt install ${name}\`, or leave it out of --contenders`, {
        cause,
      });
    },
  );
  return `${PEERS[name].label} ${/\d+\.\d+\.\d+/.exec(stdout + stderr)}`;
}
