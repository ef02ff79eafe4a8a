import { formatDuration } from "../../../kernel/model/time.ts";
import type { Tripwire } from "../policy-keys.ts";

const countedBy = ({ refusals }: Tripwire): string => [...new Set(refusals)].sort().join();
const termsOf = (tripwire: Tripwire): string =>
  JSON.stringify({ ...tripwire, id: "", refusals: countedBy(tripwire) });

/** The surest first, so that tripwires which swap ids, or are all renamed, each keep their own count. */
const LIKENESSES: ((tripwire: Tripwire) => string)[] = [
  (tripwire) => tripwire.id + termsOf(tripwire),
  termsOf,
  ({ id }) => id,
  (tripwire) => JSON.stringify([countedBy(tripwire), tripwire.roles, tripwire.agents]),
  countedBy,
];

/** By each later tripwire's id, the earlier one whose count it takes over. */
export function pairTripwires(before: Tripwire[], after: Tripwire[]): Map<string, Tripwire> {
  const pairs = new Map<string, Tripwire>();
  const left = new Set(before);
  for (const likeness of LIKENESSES) {
    for (const now of after.filter(({ id }) => !pairs.has(id))) {
      const old = [...left].find((one) => likeness(one) === likeness(now));
      if (old && left.delete(old)) pairs.set(now.id, old);
    }
  }
  return pairs;
}

export function tripwireNotes(before: Tripwire[], after: Tripwire[]): string[] {
  const pairs = pairTripwires(before, after);
  return after.flatMap(({ id, within }) => {
    const old = pairs.get(id);
    if (!old) return `Tripwire "${id}" is new, and starts with nothing counted.`;
    const notes = old.id === id ? [] : [`Tripwire "${id}" takes over what "${old.id}" has counted.`];
    if (within > old.within)
      notes.push(
        `Tripwire "${id}": refusals from more than ${formatDuration(old.within)} ago may have been forgotten.`,
      );
    return notes;
  });
}
