export const EXACT_OUTCOMES = { 200: 12, 429: 48 };

/** Sends 60 requests at once, and counts each status. A request that throws is counted under its error. */
export async function outcomesOfBurst(send) {
  const counts = {};
  async function visit() {
    const response = await send();
    const text = await response.text();
    return response.status === 500 ? `500 ${text.split("\n")[0]}` : response.status;
  }
  for (const outcome of await Promise.all(Array.from({ length: 60 }, () => visit().catch(String))))
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  return counts;
}
