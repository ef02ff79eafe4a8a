/** Sorts by time, and has 72 random bits. */
export function newId(prefix: string): string {
  const random = crypto.randomUUID();
  return `${prefix}_${Date.now().toString(36)}${random.slice(0, 6)}${random.slice(-12)}`;
}

/** Where a ledger or an action lives: a shard's number, or Control. */
export type Home = number | "control";

/** An id that names its home, so that a look-up needs no index. */
export function newHomedId(prefix: string, home: Home): string {
  return newId(`${prefix}_${home === "control" ? "c" : home}`);
}

export function homeOf(id: string): Home | null {
  const home = /^[a-z]+_(c|0|[1-9]\d{0,3})_\w{1,64}$/.exec(id)?.[1];
  if (home === undefined) return null;
  return home === "c" ? "control" : Number(home);
}
