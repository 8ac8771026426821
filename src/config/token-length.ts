/** The secret that holds each role's token. */
export const TOKEN_SECRETS = { admin: "ADMIN_TOKEN", api: "API_TOKEN", read: "READ_TOKEN" } as const;

/** Nothing limits how fast tokens are tried, so only its length keeps one from being guessed. */
export const MIN_TOKEN_LENGTH = 12;

/** A secret piped in from a file often ends in a newline. */
export const tokenIn = (secret: unknown) => String(secret ?? "").trim();

/** Names each token among these secrets that is set, but is too short to open anything. It shows none of them. */
export function doubtsAboutTokens(secrets: object): string[] {
  return Object.values(TOKEN_SECRETS).flatMap((name) => {
    const { length } = tokenIn(Reflect.get(secrets, name));
    if (length === 0 || length >= MIN_TOKEN_LENGTH) return [];
    return `${name}: it has under ${MIN_TOKEN_LENGTH} characters, so it opens nothing. Set a longer one`;
  });
}
