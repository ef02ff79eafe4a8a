import type { Voiding } from "../../core/kill.ts";
import { type Directory, VOIDINGS } from "../directory.ts";
import type { Publication } from "./published.ts";

/** A newer voiding of the same reach replaces the older, so the list grows only with distinct scopes. */
export function publishVoidings(
  directory: Directory,
  publication: Publication,
  added: Omit<Voiding, "epoch">[],
): void {
  if (added.length === 0) return;
  const kept = directory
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
