import { Random } from "../../../sim/random.ts";
import { times } from "../../support/access-log.ts";

/* Made-up days of several kinds of site. Each has `usual` pages that readers mostly want, and `dear` ones. */

const DAY_MS = 86_400_000;
const hex = (random) => times(5, () => random.integer(0, 2 ** 32).toString(16)).join("");

export const SITES = {
  mediawiki: {
    parts: ["/w/load.php?modules=site.styles&only=styles", "/logo.png"],
    usual: (random) => `/wiki/Page_${random.upTo(3000)}`,
    dear(random) {
      const [page, id] = [`Page_${random.integer(1, 3000)}`, random.integer(1, 90_000)];
      return random.pick([
        `/w/index.php?title=${page}&action=history`,
        `/w/index.php?title=${page}&diff=prev&oldid=${id}`,
        `/w/index.php?title=${page}&oldid=${id}`,
        `/w/index.php?search=word${id}&title=Special%3ASearch`,
        `/wiki/Special:WhatLinksHere/${page}`,
      ]);
    },
  },
  dokuwiki: {
    parts: ["/lib/exe/css.php?t=dokuwiki", "/lib/exe/js.php?t=dokuwiki"],
    usual: (random) => `/doku.php?id=ns:page${random.upTo(400)}`,
    dear: (random) =>
      `/doku.php?id=ns:page${random.integer(1, 400)}&${random.pick(["do=revisions", "do=backlink", `do=diff&rev=${random.integer(1, 9999)}`])}`,
  },
  forge: {
    parts: ["/assets/css/index.css", "/assets/js/index.js"],
    usual: (random) =>
      `/team${random.upTo(5)}/repo${random.upTo(30)}${random.pick(["", "/releases", `/issues/${random.upTo(300)}`, `/src/branch/main/file${random.upTo(80)}.js`])}`,
    dear: (random) =>
      `/team${random.integer(1, 5)}/repo${random.integer(1, 30)}/${random.pick(["blame", "commits", "raw"])}/commit/${hex(random)}/file${random.integer(1, 80)}.js`,
  },
  shop: {
    parts: ["/static/shop.css", "/static/shop.js"],
    usual: (random) =>
      random.pick(["/", `/shop/kind${random.upTo(20)}`, `/product/thing${random.upTo(5000)}`]),
    dear: (random) =>
      `/shop/kind${random.integer(1, 20)}?filter_color=${times(3, () => random.integer(1, 40))}&orderby=price`,
  },
};

export const addressOf = (first, number) => `${first}.${number >> 16}.${(number >> 8) & 255}.${number & 255}`;

/** Visitors, most of whom read one page and leave. Some have the parts already, and search engines call too. */
export function ordinaryDay(site, seed, { logsParts = true, visitors = 500 } = {}) {
  const random = new Random(seed);
  const visits = times(visitors, (number) => {
    const [address, startMs] = [addressOf(11, number), random.integer(0, DAY_MS)];
    const pages = times(random.chance(0.7) ? 1 : random.integer(2, 9), (at) => ({
      ms: startMs + at * 40_000,
      address,
      target: at > 0 && random.chance(0.1) ? site.dear(random) : site.usual(random),
    }));
    const parts = logsParts && random.chance(0.7) ? site.parts : [];
    return [...pages, ...parts.map((target) => ({ ms: startMs, address, target }))];
  });
  const indexing = times(0.75 * visitors, (at) => ({
    ms: random.integer(0, DAY_MS),
    address: addressOf(12, at % 300),
    target: site.dear(random),
    userAgent: "Mozilla/5.0 (compatible; Googlebot/2.1)",
  }));
  return [...visits.flat(), ...indexing];
}

/** Three hours of a crawler that poses as a browser. A fifth of what it asks for is what readers want too. */
export function crawlOf(site, seed, { requests = 2500, addresses = requests, pageOf = site.dear } = {}) {
  const random = new Random(seed + 1000);
  return times(requests, (at) => ({
    ms: DAY_MS / 2 + random.integer(0, DAY_MS / 8),
    address: addressOf(13, at % addresses),
    target: random.chance(0.2) ? site.usual(random) : pageOf(random),
    status: random.chance(0.2) ? 504 : 200,
  }));
}
