import type { LogEntry } from "../logs/entry.ts";

/* How a log shows the site's own editors. It seldom has their cookies, so they are known by what they were let do. */

const anyOf = (...forms: string[]) => new RegExp(forms.join("|"), "i");

/** A stranger's guess at a password is often answered with 200 too, so no request for these shows an editor. */
export const LOGIN = anyOf(
  String.raw`(?:\b|_|user)(?:log|sign)[-_]?(?:in|on|up)(?![a-z])`,
  "xmlrpc",
  "createaccount",
);
/** The page on which something is edited, in WordPress, the wikis, the forges and most frameworks. */
export const EDIT_FORM = anyOf(
  "/wp-admin/",
  "[?&](?:action|veaction|do)=(?:edit|submit)",
  "/_?edit(?:[/?]|$)",
  "/admin/[^/?]+/[^/?]",
);
const SAVE = anyOf("/wp-json/(?:wp|batch)/", "rest_route=(?:/|%2f)(?:wp|batch)");
/** WordPress serves anybody at the first of these, and sends strangers away from the others. */
const OPEN_TO_ALL = /\/wp-admin\/admin-(?:ajax|post)\.php/i;
const DASHBOARD = /\/wp-admin\/(?:post|post-new|edit|site-editor|upload)\.php(?:\?|$)/i;

/** Whether the origin served this request as it would serve only someone who is logged in, or who edits. */
export function showsEditor({ method, target, status = 200, user, headers }: LogEntry): boolean {
  // Servers log the name that a refused visitor claimed, too.
  if (status >= 400 || LOGIN.test(target)) return false;
  if (user !== undefined) return status < 300 || status === 304;
  if (method === "GET" || method === "HEAD") return status === 200 && DASHBOARD.test(target);
  // A 301, 307 or 308 only sends the request elsewhere.
  if (method === "OPTIONS" || status === 301 || status > 303) return false;
  if (method !== "POST" && status < 300) return true;
  if (SAVE.test(target) || (EDIT_FORM.test(target) && !OPEN_TO_ALL.test(target))) return true;
  return EDIT_FORM.test(headers.get("referer") ?? "");
}

/**
 * Editors send heartbeats, previews and saves to these canonical paths, and a log cannot tell those from the rest. So
 * a tight limit there would refuse them, even if none was at work on the day of the log.
 */
export const EDITORS_PATH = anyOf(
  "/wp-admin(?:/|$)",
  "/wp-json/(?:wp|batch)/",
  "/lib/exe/",
  String.raw`/(?:index|api|rest|load|doku)\.php(?:/|$)`,
);

/** The wikis take logins at the same path as edits. This finds the parameter that tells them apart. */
export const WIKI_LOGIN = /[?&](title=special(?::|%3a)userlogin|do=login)(?:&|$)/i;

/** An answer from one of these shows an application whose editing pages load hundreds of files at once. */
export const EDITED_SITE = anyOf("/wp-(?:admin|content|includes|json)/", String.raw`/(?:load|doku)\.php`);
