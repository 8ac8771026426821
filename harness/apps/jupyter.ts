import { randomUUID } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ALICE, type App } from "./app.ts";
import { freePort, HOST, Installation } from "./installation.ts";

/** These stop JupyterLab from asking the network for news, updates and extensions. */
const OFFLINE = `
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
`;

/** JupyterLab on an empty folder. It has no accounts, so its form asks only for the password or the token. */
export async function startJupyter(): Promise<App & { alice: { password: string }; token: string }> {
  const { password } = ALICE;
  const token = randomUUID();
  const app = await Installation.create("jupyter", async (installation) => {
    const notebooks = join(installation.folder, "notebooks");
    await mkdir(notebooks);
    const settingsPath = join(installation.folder, "settings.py");
    const login = `
from jupyter_server.auth import passwd
c.PasswordIdentityProvider.hashed_password = passwd(${JSON.stringify(password)})
c.IdentityProvider.token = "${token}"
`;
    await writeFile(settingsPath, login + OFFLINE);

    const port = await freePort();
    const url = `http://${HOST}:${port}`;
    const args = [
      `--config=${settingsPath}`,
      `--ip=${HOST}`,
      `--port=${port}`,
      "--port-retries=0",
      `--notebook-dir=${notebooks}`,
      "--no-browser",
      "--allow-root",
    ];
    await installation.serve("jupyter-lab", args, `${url}/login`);
    return url;
  });
  return { ...app, alice: { password }, token };
}
