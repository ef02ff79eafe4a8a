/** A scrape, as values by the name of their series without `countersign_`. */
export async function scrape(caller) {
  const { status, text } = await caller.api("GET", "/metrics");
  if (status !== 200) throw new Error(`The scrape answered ${status}: ${text}`);
  const samples = [...text.matchAll(/^countersign_(\S+) (\S+)$/gm)];
  return { text, values: Object.fromEntries(samples.map(([, series, value]) => [series, Number(value)])) };
}
