import type { AddressSet } from "../../rules/address.ts";
import { parseAddress } from "../../rules/address.ts";
import type { LoggedHeaders, Parsed, Skip } from "./entry.ts";
import { CUT_SHORT, readAddress, textOf, UNKNOWN_LINE } from "./fields.ts";
import { asWritten, textFormatOf } from "./text-format.ts";
import { readVariables, VariableHeaders, type Variables } from "./variables.ts";

export const RUN_TOGETHER: Skip = {
  cause: "several requests with no line feed between them",
  shows: "unusable",
};
const UNKNOWN_FRONT: Skip = {
  cause:
    "fields before the time other than virtual host, address, identity and user: name them with --log-format",
  shows: "unusable",
};
const TWO_ADDRESSES: Skip = {
  cause:
    "two addresses at the start, of which either may be the visitor's: say which with --log-format, or name the proxy in SETTINGS.trustedProxy",
  shows: "unusable",
};

const COMMON_END = '[$time_local] "$request" $status $body_bytes_sent';
const COMBINED_END = `${COMMON_END} "$http_referer" "$http_user_agent"`;
const startingWith = (front: string) => ({
  combined: textFormatOf(`${front} ${COMBINED_END}$more`),
  common: textFormatOf(`${front} ${COMMON_END}$more`),
});
const PLAIN = startingWith("$remote_addr - $remote_user");
/** A user's name with a space in it could here be further fields. */
const WITH_IDENTITY = startingWith("$remote_addr $identity $user");
const HOST_FIRST = startingWith("$host $remote_addr $identity $remote_user");
const FORWARDED_FIRST = startingWith("$http_x_forwarded_for $remote_addr $identity $remote_user");
const FORWARDED_SECOND = startingWith("$remote_addr $http_x_forwarded_for $identity $remote_user");

/** Traefik escapes nothing, and its time is that of the request's start. */
const TRAEFIK = textFormatOf(
  `$remote_addr - $remote_user ${COMBINED_END.replace("time_local", "start_time")} $count "$router" "$server" \${request_ms}ms`,
  asWritten,
);

const FIRST_TWO = /^((?:[^ ]*, ){0,99}[^ ]*) ([^ ]*)/;
const HOST_LIKE = /^(?:\[[\da-f:.]+\]|[\w.*-]*)(?::\d{1,5})?$/i;
const TIME_AND_QUOTE = /:\d\d[^[\]]{0,20}\] "/;
const ANOTHER_LINE = /\r|\d\] "[A-Z]{3,7} \//;
const QUOTED = /(?<!\\)"([^"\\]*(?:\\.[^"\\]*)*)"/gs;
/** Some formats put further fields beside the user's name. An empty one, or an address, shows that they are no name. */
const DASH_FIELD = /(?:^| )-(?: |$)/;
const BETWEEN_FIELDS = /(?<!,)\s|[[\]()]/;
const CLOSED_QUOTE = RegExp(`^ ${QUOTED.source}(?! ")`, "s");

/** Reads one file's lines in Apache's and nginx's common and combined formats, with what people often put around them. */
export function commonLogParser(proxies?: AddressSet): (line: string) => Parsed {
  /** By how many the lines that start with a host's name outnumber those that start with two addresses. */
  let namedLead = 0;

  function formatsOf(line: string): typeof PLAIN | Skip {
    // The identity is "-" on nearly every server, which shows that the word before it is the visitor.
    if (line.startsWith(" - ", line.indexOf(" "))) return PLAIN;
    const [, first = "", second = ""] = FIRST_TWO.exec(line) ?? [];
    if (second === "-") return PLAIN;
    if (!readAddress(second.replace(/,$/, ""))) return WITH_IDENTITY;
    if (first.includes(",")) return FORWARDED_FIRST;
    const firstAddress = parseAddress(first);
    if (!firstAddress) {
      if (first.includes(".")) namedLead++;
      return HOST_LIKE.test(first) ? HOST_FIRST : UNKNOWN_FRONT;
    }
    // Some requests do name the server by its address.
    if (namedLead-- > 0) return HOST_FIRST;
    if (second.endsWith(",") || proxies?.has(firstAddress)) return FORWARDED_SECOND;
    return proxies?.has(parseAddress(second)) ? FORWARDED_FIRST : TWO_ADDRESSES;
  }

  return (line) => {
    const ofTraefik = line.endsWith("ms") && TRAEFIK(line);
    if (ofTraefik) return readVariables("Traefik, common", ofTraefik);
    const formats = formatsOf(line);
    if ("cause" in formats) return TIME_AND_QUOTE.test(line) ? formats : UNKNOWN_LINE;
    const combined = formats.combined(line);
    const variables = combined ?? formats.common(line);
    if (!variables) {
      if (!TIME_AND_QUOTE.test(line)) return UNKNOWN_LINE;
      return formats === WITH_IDENTITY ? UNKNOWN_FRONT : CUT_SHORT;
    }
    const more = textOf(variables.more);
    if (more && ANOTHER_LINE.test(more)) return RUN_TOGETHER;
    if (!combined && more.startsWith(' "') && !CLOSED_QUOTE.test(more)) return CUT_SHORT;
    const format = combined ? "Apache or nginx, combined" : "Apache or nginx, common";
    const user = textOf(variables.remote_user);
    const beforeTime = user.length > 1 && (DASH_FIELD.test(user) || endsInAddress(user)) ? user : "";
    const further = combined ? beforeTime + more : beforeTime;
    const parsed = readVariables(format, variables, further ? headersWith(further, variables) : undefined);
    if (beforeTime && "entry" in parsed) parsed.entry.user = undefined;
    return parsed;
  };
}

/**
 * nginx's stock format `main` adds X-Forwarded-For, but a log does not name its fields. So a further field counts as that
 * header if it is the only one that ends in an address, as the list does when a proxy has added to it. Quoted fields are
 * tried first. A "-" could stand for any field, and tells nothing.
 */
const headersWith = (further: string, variables: Variables): LoggedHeaders => ({
  get(name) {
    const named = new VariableHeaders(variables).get(name);
    if (named !== undefined || name !== "x-forwarded-for") return named;
    const quoted = Array.from(further.matchAll(QUOTED), ([, field = ""]) => field);
    const bare = further.replace(QUOTED, "").split(BETWEEN_FIELDS);
    const lists = (quoted.some(endsInAddress) ? quoted : bare).filter(endsInAddress);
    return lists.length === 1 ? lists[0] : undefined;
  },
});

/** An address with a port is far more likely to be nginx's $upstream_addr. */
const endsInAddress = (field: string) => parseAddress(field.slice(field.lastIndexOf(",") + 1).trim());
