import { newHomedId } from "../model/ids.ts";
import type { Coverage, Kill } from "../model/kill.ts";
import { suggestName } from "../model/policy/nearest.ts";
import { RESPONDERS } from "../model/principal.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { quoted } from "../model/text.ts";
import { timestamp } from "../model/time.ts";
import { documents, type Schema } from "../runtime/sql.ts";
import type { Change } from "./change.ts";
import type { Publication } from "./published.ts";
import type { ControlScope } from "./scope.ts";
import { ACTIVE_KILLS, type ControlSnapshot } from "./snapshot.ts";
import { publishVoidings } from "./voidings.ts";

export const killsSchema: Schema = {
  name: "kills",
  steps: ["CREATE TABLE kills (id TEXT PRIMARY KEY, doc TEXT NOT NULL) WITHOUT ROWID"],
};

/** A kill with a mistyped name would be acknowledged and stop nothing. */
export function scopeProblem(snapshot: ControlSnapshot, scope: string): Refusal | null {
  if (scope === "all") return null;
  const kind = scope.slice(0, scope.indexOf(":"));
  const name = scope.slice(kind.length + 1);
  const names = (): string[] => {
    if (kind === "agent")
      return [...snapshot.principals.values()].filter((one) => one.kind === "agent").map(({ id }) => id);
    return kind === "upstream"
      ? [...snapshot.policy.upstreams.keys()]
      : snapshot.policy.operations.map((operation) => operation.name);
  };
  const exists =
    kind === "operation" ? !name.includes("*") && snapshot.policy.hasOperation(name) : names().includes(name);
  return exists
    ? null
    : refuse("bad_request", `There is no ${kind} ${quoted(name)}.${suggestName(name, names())}`);
}

/** Voids at both ends of a kill: at its release too, for the outside tokens that were issued while it was on. */
function publishKill(
  { snapshot, sql }: ControlScope,
  publication: Publication,
  kill: Kill,
  now: number,
): Kill {
  sql.run("INSERT OR REPLACE INTO kills VALUES (?, ?)", kill.id, JSON.stringify(kill));
  const others = snapshot.get(ACTIVE_KILLS).filter(({ id }) => id !== kill.id);
  publication.set(ACTIVE_KILLS, kill.released_at ? others : [...others, kill]);
  const cause = `the kill ${kill.id} (${kill.scope}) covered it`;
  publishVoidings(snapshot, publication, [
    { scope: kill.scope, mode: kill.mode, at: now, cause, endsPending: false },
  ]);
  return kill;
}

export const killChange: Change<Coverage & { reason: string }, Kill> = {
  operation: "gate.kill",
  access: RESPONDERS,
  plan(control, { input: { scope, mode, reason }, by, now }) {
    const problem = scopeProblem(control.snapshot, scope);
    if (problem) return problem;
    const same = control.snapshot
      .get(ACTIVE_KILLS)
      .find(
        (kill) =>
          kill.scope === scope && kill.mode === mode && kill.reason === reason && kill.engaged_by === by,
      );
    if (same) return { unchanged: same };
    const id = newHomedId("kill", "control");
    const kill = {
      id,
      scope,
      mode,
      reason,
      engaged_by: by,
      engaged_at: timestamp(now),
      released_by: null,
      released_at: null,
      release_reason: null,
    };
    return {
      details: { kill_id: id, scope, mode, reason },
      apply: (publication) => publishKill(control, publication, kill, now),
    };
  },
};

export const releaseChange: Change<{ id: string; reason: string }, Kill> = {
  operation: "gate.kill.release",
  access: RESPONDERS,
  plan(control, { input: { id, reason }, by, now }) {
    const [kill] = documents<Kill>(control.sql, "SELECT doc FROM kills WHERE id = ?", id);
    if (!kill) return refuse("not_found", `There is no kill ${quoted(id)}.`);
    if (kill.released_at) return { unchanged: kill };
    const released = { ...kill, released_by: by, released_at: timestamp(now), release_reason: reason };
    return {
      details: { kill_id: id, scope: kill.scope, mode: kill.mode, reason },
      needsQuorum: true,
      // Each admin gives a reason in their own words, and it is still the same release.
      identity: id,
      apply: (publication) => publishKill(control, publication, released, now),
    };
  },
};

/** Newest first. */
export function listKills(
  { sql }: ControlScope,
  { before, limit }: { before?: string; limit: number },
): Kill[] {
  return documents(sql, "SELECT doc FROM kills WHERE id < ? ORDER BY id DESC LIMIT ?", before ?? "~", limit);
}
