/* What Docker, Kubernetes and syslog put around a server's lines. */

const INSTANT = String.raw`\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:?\d\d)`;
const COLOUR = String.raw`(?:\x1b\[[\d;]{1,12}m)?`;
const PREFIXES = [
  // A node's own files in Kubernetes. "P" marks a part of a long line, which may end in a space.
  `${INSTANT} (?<stream>stdout|stderr) (?<tag>[FP])(?: |$)`,
  // Syslog as RFC 5424 has it, and then as RFC 3164, rsyslog's files and journalctl do.
  String.raw`(?:\d+ )?<\d{1,3}>1 (?:\S+ ){5}(?:-|(?:\[(?:[^\]\\]|\\.)*\])+) `,
  String.raw`(?:<\d{1,3}>)?(?:[A-Z][a-z]{2} {1,2}\d\d? [\d:.]{8,15}|${INSTANT}) (?:\S+ )??[\w./-]+(?:\[\d+\])?: `,
  // "docker compose logs", "kubectl logs --prefix", and the --timestamps of either.
  String.raw`${COLOUR}[\w.@-]+ +\|${COLOUR}(?: |$)${COLOUR}`,
  String.raw`\[pod/[^\]]+\] `,
  `${INSTANT} `,
];
const PREFIX = RegExp(`^(?:${PREFIXES.join("|")})`);
/** Docker cuts a line into parts of this size, and ends only the last with a line feed. */
const DOCKER_PART_BYTES = 16 * 1024;

export interface Wrapped {
  text: string;
  stream?: unknown;
  /** The rest of the line follows in the same stream. */
  isPart: boolean;
}

export function unwrapText(line: string): Wrapped | undefined {
  const prefix = PREFIX.exec(line);
  if (!prefix) return undefined;
  return {
    text: line.slice(prefix[0].length).replace(/\r$/, ""),
    stream: prefix.groups?.stream,
    isPart: prefix.groups?.tag === "P",
  };
}

/** Reads a record of Docker's driver json-file. */
export function unwrapRecord({ log: text, stream }: Record<string, unknown>): Wrapped | undefined {
  if (typeof text !== "string") return undefined;
  return { text, stream, isPart: !text.endsWith("\n") && Buffer.byteLength(text) >= DOCKER_PART_BYTES };
}
