import { onTestFinished, test } from "vitest";
import { launchBrowser } from "../../harness/browser.ts";
import { startDev } from "../../harness/dev.ts";
import { django } from "./presets/django.ts";
import { gitea } from "./presets/gitea.ts";
import { jupyterlab } from "./presets/jupyterlab.ts";
import { visit } from "./visit.ts";

test.each(Object.entries({ django, gitea, jupyterlab }))(
  "a person works in %s behind the shipped file, though it knows no name but its own",
  async (_name, { start, work }) => {
    const app = await start();
    onTestFinished(app.stop);
    const { url, stop } = await startDev([], { ORIGIN: app.url });
    onTestFinished(stop);
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    await visit(browser, { url }, (page) => work(page, { url, app }));
  },
);
