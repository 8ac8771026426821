import { writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import { type Account, ALICE, type App, BOB } from "./app.ts";
import { freePort, HOST, Installation } from "./installation.ts";

/** Gitea on SQLite, with two ordinary accounts and no repositories. `token` is alice's. */
export async function startGitea(
  publicUrl?: string,
): Promise<App & { alice: Account; bob: Account; token: string }> {
  let token = "";
  const app = await Installation.create("gitea", async (installation) => {
    const { folder } = installation;
    const port = await freePort();
    const settingsPath = join(folder, "app.ini");
    await writeFile(settingsPath, settings(port, publicUrl));

    const paths = ["--work-path", folder, "--config", settingsPath];
    await installation.run("gitea", [...paths, "migrate"]);
    for (const { user, email, password } of [ALICE, BOB]) {
      const account = ["--username", user, "--email", email, "--password", password];
      const create = ["admin", "user", "create", "--must-change-password=false"];
      await installation.run("gitea", [...paths, ...create, ...account]);
    }
    const generate = ["admin", "user", "generate-access-token", "--raw", "--scopes=all", "--username=alice"];
    token = /[\da-f]{40}/.exec(await installation.run("gitea", [...paths, ...generate]))?.[0] ?? "";

    const url = `http://${HOST}:${port}`;
    await installation.serve("gitea", [...paths, "web"], `${url}/api/healthz`);
    return url;
  });
  return { ...app, alice: ALICE, bob: BOB, token };
}

/** Only what Gitea needs to start, and to stay off the network. The rest is stock, so that the tests mean something. */
function settings(port: number, publicUrl = `http://${HOST}:${port}`): string {
  return `
RUN_USER = ${userInfo().username}
; Containers often have no user but root, which Gitea otherwise refuses.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true

[server]
HTTP_ADDR = ${HOST}
HTTP_PORT = ${port}
ROOT_URL = ${publicUrl}/
DISABLE_SSH = true
; This also turns off Gravatar and federated avatars.
OFFLINE_MODE = true

[database]
DB_TYPE = sqlite3

[security]
INSTALL_LOCK = true

[cron.update_checker]
ENABLED = false
`;
}
