/** Prometheus text as a table of its samples, so that it compares as an answer of the JSON API does. */
export function samplesOf(metrics: string): Record<string, number> {
  const samples = metrics.matchAll(/^(\w.*) (\S+)$/gm);
  return Object.fromEntries(Array.from(samples, ([, name, value]) => [name, Number(value)]));
}
