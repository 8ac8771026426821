/*
 * A request's kind is its form and the first telling segment of its path, such as "page /articles" or "GET /poll".
 * That is coarse enough for a crawler's endless paths to be a few kinds, and fine enough to set exports apart.
 */

/** A page is what a browser navigates to. Any other request has its method as its form. */
export const [PAGE, FILE] = ["page", "file"];

const STATIC_FILE = /\.(?:css|m?js|map|png|jpe?g|gif|webp|avif|svg|ico|woff2?|[ot]tf|mp[34]|webm)$/i;
/** This skips the segments that all of a site's paths may share: "api", a version, a language or a front controller. */
const TELLING_SEGMENT = /^(?:\/(?:api|v\d+|[a-z]{2}(?:-[a-z]{2})?|index\.php)(?=\/.))*(\/[^/]{0,32})/i;

/** Most servers send a file for next to nothing, and often past the queue in which pages wait. */
export const workOf = (form: string) => (form === FILE ? 0.05 : 1);

export function formOf(method: string, path: string, isNavigation: boolean): string {
  if (method !== "GET") return method;
  if (isNavigation) return PAGE;
  return STATIC_FILE.test(path) ? FILE : method;
}

export function kindOf(form: string, path: string): string {
  return form === FILE ? FILE : `${form} ${withoutNumbers(TELLING_SEGMENT.exec(path)?.[1] ?? "")}`;
}

export const formIn = (kind: string) => kind.split(" ", 1)[0] as string;

export const withoutNumbers = (path: string) => path.replace(/\d+/g, "#");
