import type { Voiding } from "../model/kill.ts";
import type { Publication } from "./published.ts";
import { type ControlSnapshot, VOIDINGS } from "./snapshot.ts";

/** A newer voiding of the same reach replaces the older, so the list grows only with distinct scopes. */
export function publishVoidings(
  snapshot: ControlSnapshot,
  publication: Publication,
  added: Omit<Voiding, "epoch">[],
): void {
  if (added.length === 0) return;
  const kept = snapshot
    .get(VOIDINGS)
    .filter(
      (old) =>
        !added.some(
          ({ scope, mode, endsPending }) =>
            scope === old.scope && mode === old.mode && endsPending === old.endsPending,
        ),
    );
  publication.set(VOIDINGS, [...kept, ...added.map((voiding) => ({ ...voiding, epoch: publication.epoch }))]);
}
