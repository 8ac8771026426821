/* Enough of JSON Schema to hold values to the OpenAPI document itself, and not to the schemas that it is made from. */

export const resolve = (document, { $ref }) =>
  $ref
    .split("/")
    .slice(1)
    .reduce((part, name) => part?.[name], document);

function isOfType(value, type) {
  if (type === "integer") return Number.isInteger(value);
  return type === (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
}

/** The paths at which a value does not fit. A field that the document does not list counts too. */
export function misfits(document, schema, value, path = "") {
  const within = (inner, part, name) => misfits(document, inner, part, `${path}/${name}`);
  if (schema.$ref) return misfits(document, resolve(document, schema), value, path);
  if (schema.anyOf)
    return schema.anyOf.some((option) => misfits(document, option, value).length === 0) ? [] : [path];
  if (schema.type && !isOfType(value, schema.type)) return [path];
  if (schema.enum?.includes(value) === false || ("const" in schema && schema.const !== value)) return [path];
  if (schema.type === "array") return value.flatMap((item, at) => within(schema.items, item, at));
  if (schema.type !== "object") return [];
  const missing = (schema.required ?? []).filter((name) => !(name in value)).map((name) => `${path}/${name}`);
  const wrong = Object.entries(value).flatMap(([name, part]) => {
    const inner = schema.properties?.[name] ?? schema.additionalProperties;
    return inner ? within(inner, part, name) : [`${path}/${name}`];
  });
  return [...missing, ...wrong];
}
