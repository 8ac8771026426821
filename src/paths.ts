/** Everything under this path is Weir's own, and is never forwarded. */
export const OWN_PATH = "/_weir";

export const isOwnPath = (path: string) => `${path}/`.startsWith(`${OWN_PATH}/`);

/** Where the JSON API serves the operation that code calls `method`. */
export function operationPath(method: string): string {
  return `${OWN_PATH}/v1/${method.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}
