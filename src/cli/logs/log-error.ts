/** A log that cannot be read. The message is for the user, and names the file. */
export class LogError extends Error {}
