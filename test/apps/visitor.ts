import { send } from "../support/send.ts";

/** Weir itself answered, and the application never saw the request. */
export class Refusal extends Error {}

let addresses = 0;
export const newAddress = () => `10.1.${++addresses >> 8}.${addresses & 255}`;

export const basic = (user, password) => ({
  Authorization: `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`,
});

/** A client at one address, which keeps its cookies and follows no redirect. A 429 rejects with a `Refusal`. */
export class Visitor {
  #cookies = new Map();

  constructor(url, ip) {
    this.url = url;
    this.ip = ip;
  }

  async send(path, { headers = {}, ...init } = {}) {
    const { host, port } = new URL(this.url);
    const Cookie = [...this.#cookies.values()].join("; ");
    // A name under .localhost is loopback to a browser, but not to every resolver.
    const response = await send(`http://127.0.0.1:${port}`, path, {
      ...init,
      ip: this.ip,
      headers: { Host: host, ...(Cookie && { Cookie }), ...headers },
    });
    if (response.status === 429) throw new Refusal();
    if (response.status >= 500) throw new Error(`${path} answered ${response.status}: ${response.body}`);
    const cookies = (response.headers["set-cookie"] ?? []).map((cookie) => cookie.split(";", 1)[0]);
    for (const cookie of cookies) this.#cookies.set(cookie.split("=", 1)[0], cookie);
    return { ...response, cookies: cookies.join("; "), text: String(response.body) };
  }

  /** Posts text as it stands, a `FormData` as multipart, and other fields as a form. */
  async post(path, content, headers = {}) {
    const isPlain = typeof content === "string" || content instanceof FormData;
    const encoded = new Response(isPlain ? content : new URLSearchParams(content));
    const type = { "Content-Type": encoded.headers.get("Content-Type"), Origin: this.url };
    const body = Buffer.from(await encoded.arrayBuffer());
    return this.send(path, { method: "POST", headers: { ...type, ...headers }, body });
  }

  /** The hidden fields of the forms that a page posts. */
  async hiddenFields(path) {
    const forms = (await this.send(path)).text.match(/<form [^>]*method="post".*?<\/form>/gs);
    const inputs = String(forms).match(/<input [^>]*type="hidden"[^>]*>/g) ?? [];
    const attribute = (input, name) => new RegExp(` ${name}="([^"]*)"`).exec(input)?.[1] ?? "";
    return Object.fromEntries(inputs.map((input) => [attribute(input, "name"), attribute(input, "value")]));
  }

  /** Fills in a form that posts to the page that it came from. */
  async submit(path, fields) {
    return this.post(path, { ...(await this.hiddenFields(path)), ...fields });
  }

  /** Makes an XML-RPC call, or several as one system.multicall. Each is a method's name and its arguments. */
  xmlRpc(path, ...calls) {
    const structs = calls.map(([methodName, ...params]) => ({ methodName, params }));
    const [method, ...params] = calls.length > 1 ? ["system.multicall", structs] : calls[0];
    const xml = params.map((value) => `<param>${xmlOf(value)}</param>`).join("");
    const call = `<methodCall><methodName>${method}</methodName><params>${xml}</params></methodCall>`;
    return this.post(path, `<?xml version="1.0"?>\n${call}`, { "Content-Type": "text/xml" });
  }
}

function xmlOf(value) {
  if (typeof value === "string") return `<value><string>${value}</string></value>`;
  if (Array.isArray(value)) return `<value><array><data>${value.map(xmlOf).join("")}</data></array></value>`;
  const members = Object.entries(value).map(
    ([name, one]) => `<member><name>${name}</name>${xmlOf(one)}</member>`,
  );
  return `<value><struct>${members.join("")}</struct></value>`;
}

/** These fields as an upload with `file`, which is too large for Weir to search. */
export function withLargeFile(fields, name = "file") {
  const form = new FormData();
  form.append(name, new Blob([new Uint8Array(1_100_000).fill(97)]), "large.txt");
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  return form;
}
