/** As much of a Durable Object binding as Weir uses, so that a binding of any declared type will do. */
export interface Namespace {
  getByName(name: string, options?: { locationHint: never }): unknown;
  jurisdiction(jurisdiction: never): Namespace;
}

/** Where an object is to live. A jurisdiction is part of its identity, whereas a hint only guides its creation. */
export interface Placement {
  jurisdiction?: string;
  locationHint?: string;
}

/** The stub is always new, since one that has thrown stays broken, and one from another request cannot be used at all. */
export function stubOf<Protocol>(
  namespace: Namespace,
  name: string,
  { jurisdiction, locationHint }: Placement = {},
): Protocol {
  const objects = jurisdiction ? namespace.jurisdiction(jurisdiction as never) : namespace;
  // Any call may be the one that creates the object, so every stub carries the hint.
  const options = locationHint ? { locationHint: locationHint as never } : undefined;
  return objects.getByName(name, options) as Protocol;
}
