import { canonicalPath } from "../../rules/canonical-path.ts";
import type { LogEntry } from "../logs/entry.ts";
import { EDIT_FORM, LOGIN } from "./editors.ts";

/* Which requests are for pages that a crawler might walk, and what kinds of page there are. */

/** Browsers load these with a page, and crawlers do not. */
const PART = /\.(?:css|m?js|woff2?|ico)$|\/(?:load|css|js)\.php$/i;
const OTHER_FILE =
  /\.(?:png|jpe?g|gif|webp|avif|svg|ttf|map|pdf|mp[34]|m4[as]|webm|deb|rpm|whl|json|xml|txt|rss|atom)$|\/(?:feed|rss|atom)\/?$|^\/api\//i;
/** A forge's or a wiki's page about a file ends in that file's name. */
const ABOUT_A_FILE = /.\/(?:blame|blob|commits?|diff|log|plain|raw|src|tree)\/|:|%3a/i;
/** A link that was mailed to one person is asked for once, from one address, as a crawled page is. */
const PERSONAL_LINK = /[?&](?:\w*token|key|sig|signature|code)=|unsubscribe/i;
const TRACKING = /^(?:utm_.*|\w*clid|mc_[ce]id|_.*|ref|igshid|srsltid|[gw]braid|gad_.*)$/;
/** Search engines obey robots.txt and slow down by themselves, and apps load no parts. */
const NO_CRAWLER =
  /googlebot|bingbot|applebot|duckduckbot|yandexbot|baiduspider|okhttp|cfnetwork|dalvik|^dart|^git\//i;
const SENDS_PEOPLE =
  /^[\w-]+:\/\/(?:[\w-]+\.)*(?:google|bing|duckduckgo|yahoo|yandex|baidu|ecosia|facebook|instagram|reddit|linkedin|pinterest|ycombinator|t)\./i;
const MAX_TARGET_CHARACTERS = 1000;

export const isPart = (path: string) => PART.test(path) && !ABOUT_A_FILE.test(path);

/** Whether this asks for a page that could go last. Logging in and editing never should. */
export function isPage({ method, target, status = 200, headers }: LogEntry, path: string): boolean {
  // A full origin fails, sheds load or is given up on. Other refusals and redirects are cheap, and are what scanners get.
  const tookWork = status < 300 || status === 429 || status >= 499;
  if (method !== "GET" || !tookWork || target.length > MAX_TARGET_CHARACTERS) return false;
  if ((PART.test(path) || OTHER_FILE.test(path)) && !ABOUT_A_FILE.test(path)) return false;
  if (LOGIN.test(target) || EDIT_FORM.test(target) || PERSONAL_LINK.test(target)) return false;
  return !NO_CRAWLER.test(headers.get("user-agent") ?? "");
}

/** Crawlers claim to come from a search engine too, but those send nobody to a page as deep as a diff or a blame. */
export function wasSentHere({ target, headers }: LogEntry): boolean {
  if (!SENDS_PEOPLE.test(headers.get("referer") ?? "")) return false;
  const { segments, parameters } = partsOf(target);
  return segments.length <= 4 && parameters.length <= 1;
}

/** What a rule can tell some pages by: a word at one depth of the path, a parameter, or a parameter's value. */
export type Kind = { depth: number; word: string } | { name: string; value: string | true };

/** Only plain words make a kind, so nothing from a log can act as a wildcard. */
const WORD = /^\p{L}[\p{L}\p{N}_:.[\]-]{0,39}$/u;
const MAX_DEPTH = 6;
const MAX_PARAMETERS = 10;
/** Editors' pages have these parameters too, so only a value of theirs makes a kind. */
const SELECTORS = ["action", "do", "title"];
/** A configuration's tables cannot hold these names. */
const RESERVED = ["constructor", "prototype"];

/** A page's kinds, and one spelling of its URL. */
export function describe(target: string): { url: string; kinds: Kind[] } {
  const { segments, parameters } = partsOf(target);
  // One script may serve the whole site, so its name and its folder say nothing of the page.
  const scriptAt = segments.findIndex((segment) => /^(?:index|doku)\.php$/.test(segment));
  const kinds: Kind[] = segments
    .slice(0, MAX_DEPTH)
    .flatMap((word, depth) => (depth > scriptAt && WORD.test(word) ? { depth, word } : []));
  for (const [name, value] of parameters.slice(0, MAX_PARAMETERS)) {
    if (!WORD.test(name) || RESERVED.includes(name)) continue;
    if (!SELECTORS.includes(name)) kinds.push({ name, value: true });
    // As in "Special:WhatLinksHere/Cats", a slash may part the kind of page from its subject.
    const [word = "", subject] = value.split("/", 2);
    if (WORD.test(word)) kinds.push({ name, value: subject === undefined ? word : `${word}/*` });
  }
  return { url: `${segments.join("/")}?${parameters.join("&")}`, kinds };
}

function partsOf(target: string) {
  const [path = "", query] = target.split(/\?(.*)/s);
  const parameters = [...new URLSearchParams(query?.toLowerCase())].filter(([name]) => !TRACKING.test(name));
  return { segments: canonicalPath(path).split("/").filter(Boolean), parameters };
}
