/** As much of a Durable Object binding as Weir uses, so that a binding of any declared type will do. */
export interface Namespace {
  getByName(name: string): unknown;
  jurisdiction(jurisdiction: never): Namespace;
}

/** The stub is always new, since one that has thrown stays broken, and one from another request cannot be used at all. */
export function stubOf<Protocol>(
  namespace: Namespace,
  name: string,
  jurisdiction: string | undefined,
): Protocol {
  return (jurisdiction ? namespace.jurisdiction(jurisdiction as never) : namespace).getByName(
    name,
  ) as Protocol;
}
