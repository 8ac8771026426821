/*
 * Messages and records have one field for what concerns the origin "*", which is a site's only origin if it has one,
 * and a list for the others. So a site with one origin sends and stores no list, and a release that knows of only one
 * origin reads and writes that of "*".
 */

/** The pattern that every host matches. It is also the name of a site's only origin. */
export const ANY_HOST = "*";

export type ByOrigin<Part> = [name: string, part: Part][];

export function splitByOrigin<Part>(parts: ByOrigin<Part>): [ofAny?: Part, ofOthers?: ByOrigin<Part>] {
  const others = parts.filter(([name]) => name !== ANY_HOST);
  return [parts.find(([name]) => name === ANY_HOST)?.[1], others.length > 0 ? others : undefined];
}

export function joinByOrigin<Part>(ofAny: Part | undefined, ofOthers?: ByOrigin<Part>): Map<string, Part> {
  const parts = new Map(ofOthers);
  return ofAny ? parts.set(ANY_HOST, ofAny) : parts;
}
