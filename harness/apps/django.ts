import { appendFile, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Account, ALICE, type App, BOB } from "./app.ts";
import { freePort, HOST, Installation } from "./installation.ts";

/** A new project has nothing to upload to, so it gets this one model. */
const MODELS = `
from django.contrib import admin
from django.db import models

class Document(models.Model):
    file = models.FileField()

admin.site.register(Document)
`;

/** A new Django project with stock settings, and documents. The admin is at `/admin/`, and both accounts may use it. */
export async function startDjango(): Promise<App & { alice: Account; bob: Account }> {
  const app = await Installation.create("django", async (installation) => {
    const project = ["--settings=mysite.settings", `--pythonpath=${installation.folder}`];
    await installation.run("django-admin", ["startproject", "mysite", "."]);
    await mkdir(join(installation.folder, "documents"));
    await writeFile(join(installation.folder, "documents/models.py"), MODELS);
    await appendFile(join(installation.folder, "mysite/settings.py"), 'INSTALLED_APPS += ["documents"]\n');
    await installation.run("django-admin", ["migrate", "--run-syncdb", ...project]);
    for (const { user, email, password } of [ALICE, BOB]) {
      const args = ["createsuperuser", "--noinput", `--username=${user}`, `--email=${email}`, ...project];
      await installation.run("django-admin", args, { DJANGO_SUPERUSER_PASSWORD: password });
    }

    const address = `${HOST}:${await freePort()}`;
    const url = `http://${address}`;
    const args = ["runserver", address, "--noreload", ...project];
    await installation.serve("django-admin", args, `${url}/admin/login/`);
    return url;
  });
  return { ...app, alice: ALICE, bob: BOB };
}
