import * as v from "valibot";
import { Invalid, show } from "../invalid.ts";
import { readWith } from "./parse.ts";
import { numberOrWord } from "./values.ts";

const ACCEPTED = 'a number of bytes, or a size such as "200 kB" or "2 MiB"';

/** A bare "k" or "m" is binary, as in nginx's `client_max_body_size`. */
const BYTES_PER_UNIT = new Map(
  Object.entries({
    "": 1,
    b: 1,
    bytes: 1,
    kb: 1e3,
    mb: 1e6,
    k: 2 ** 10,
    kib: 2 ** 10,
    m: 2 ** 20,
    mib: 2 ** 20,
  }),
);

/** Parses to bytes. */
export function byteSize(maxBytes: number) {
  return v.pipe(
    numberOrWord(ACCEPTED),
    readWith((input) => {
      const [, amount, unit = ""] =
        /^(\d+(?:\.\d\d?)?)\s*([a-z]*)$/.exec(`${input}`.trim().toLowerCase()) ?? [];
      const bytes = Math.floor(Number(amount) * (BYTES_PER_UNIT.get(unit) ?? NaN));
      if (bytes >= 1 && bytes <= maxBytes) return bytes;
      throw new Invalid(`expected ${ACCEPTED}, up to ${maxBytes / 2 ** 20} MiB, got ${show(input)}`);
    }),
  );
}
