/** All that rules read of a request's headers. A replay supplies this much, as making `Headers` is slow in Node.js. */
export type RequestHeaders = Pick<Headers, "get" | "has"> & Iterable<[name: string, value: string]>;
