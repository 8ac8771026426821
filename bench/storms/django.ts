import { ALICE } from "../../harness/apps/app.ts";
import { startDjango } from "../../harness/apps/django.ts";
import type { StartSite } from "./sites.ts";

/** The dearest pages of a new project: forms that list every permission. */
const PAGE_PATHS = ["/admin/auth/user/1/change/", "/admin/auth/user/2/change/"];
const FILE_PATHS = ["/static/admin/css/base.css", "/static/admin/js/core.js"];
const WARM_UP_MS = 1000;
const MEASURING_MS = 4000;
/** Python runs one thread at a time. A second visitor keeps it busy while the first one's answer is on its way. */
const MEASURING_VISITORS = 2;

/** Django's admin on its development server, which has a thread for each connection and one core for them all. */
export const startDjangoSite: StartSite = async () => {
  const { url, stop } = await startDjango();
  try {
    const cookie = await logIn(url);
    await pagesPerSecond(url, cookie, WARM_UP_MS);
    const capacityPerSecond = await pagesPerSecond(url, cookie, MEASURING_MS);
    return {
      url,
      stop,
      cookie,
      workers: 1,
      staging: { capacityPerSecond, pagePath: (random) => random.pick(PAGE_PATHS), filePaths: FILE_PATHS },
    };
  } catch (error) {
    await stop();
    throw error;
  }
};

/** Resolves to the cookies of a session, which the whole cast shares. */
async function logIn(url: string): Promise<string> {
  const cookiesOf = ({ headers }: Response) => headers.getSetCookie().map((line) => line.split(";")[0]);
  const [csrfCookie = ""] = cookiesOf(await fetch(`${url}/admin/login/`));
  const response = await fetch(`${url}/admin/login/`, {
    method: "POST",
    headers: { Cookie: csrfCookie, "X-CSRFToken": csrfCookie.replace("csrftoken=", "") },
    body: new URLSearchParams({ username: ALICE.user, password: ALICE.password }),
    redirect: "manual",
  });
  return cookiesOf(response).join("; ");
}

/** Files cost this origin something too, so each page is read with them. */
async function pagesPerSecond(url: string, cookie: string, durationMs: number): Promise<number> {
  const get = async (path: string) => {
    const response = await fetch(url + path, { headers: { Cookie: cookie }, redirect: "manual" });
    await response.arrayBuffer();
    if (!response.ok) throw new Error(`Django answered ${path} with ${response.status}`);
  };
  const startMs = performance.now();
  let pages = 0;
  const read = async () => {
    while (performance.now() - startMs < durationMs) {
      await get(PAGE_PATHS[pages++ % PAGE_PATHS.length] as string);
      await Promise.all(FILE_PATHS.map(get));
    }
  };
  await Promise.all(Array.from({ length: MEASURING_VISITORS }, read));
  return (pages * 1000) / (performance.now() - startMs);
}
