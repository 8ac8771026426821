import { appendFile, mkdir } from "node:fs/promises";
import { join } from "node:path";
import { type Account, ALICE, type App } from "./app.ts";
import { Installation } from "./installation.ts";
import { copyCode, runPhp, servePhp } from "./php.ts";

const BOT = { user: `${ALICE.user}@robot`, password: "0123456789abcdefghijklmnopqrstuv" };

/** These lead to the system's own settings, data and logs. */
const OF_THE_SYSTEM = [
  "LocalSettings.php",
  "config",
  "images",
  "extensions",
  "includes/PlatformSettings.php",
];
/** This is most of the package: extensions, other skins, and the languages that do not start as "en" does. */
const UNUSED = ["extensions-core", "skins/[MT]*", "languages/i18n/[a-df-z]*.json"];

const SETTINGS = `
$wgEnableUploads = true;
$wgPingback = false;
// MediaWiki's own throttle would hide whether Weir stops a guesser.
$wgPasswordAttemptThrottle = [];
`;

/** Debian's MediaWiki on SQLite. Alice is its admin, and `bot` is a bot password of hers. */
export async function startMediaWiki(publicUrl: string): Promise<App & { alice: Account; bot: typeof BOT }> {
  const app = await Installation.create("mediawiki", async (installation) => {
    const site = await copyCode(installation, "/usr/share/mediawiki", "site", [...OF_THE_SYSTEM, ...UNUSED]);
    await Promise.all(["images", "extensions"].map((name) => mkdir(join(site, name))));
    await runPhp(installation, [
      "site/maintenance/install.php",
      ...[
        "--dbtype=sqlite",
        `--dbpath=${installation.folder}/data`,
        `--server=${publicUrl}`,
        "--scriptpath=",
      ],
      ...[`--pass=${ALICE.password}`, "Wiki", ALICE.user],
    ]);
    await appendFile(join(site, "LocalSettings.php"), SETTINGS);
    const bot = ["--appid=robot", "--grants=basic", "Alice", BOT.password];
    await runPhp(installation, ["site/maintenance/createBotPassword.php", ...bot]);
    return servePhp(installation, "/api.php");
  });
  return { ...app, alice: ALICE, bot: BOT };
}
