import { escapeFrom } from "../model/policy/kill-escape.ts";
import { loadPolicy, policyRefusal } from "../model/policy/load.ts";
import type { Policy } from "../model/policy/policy.ts";
import { ADMINS } from "../model/principal.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { timestamp } from "../model/time.ts";
import { metaValue } from "../runtime/meta.ts";
import type { Schema } from "../runtime/sql.ts";
import type { Change } from "./change.ts";
import { publishFormerNames } from "./former-names.ts";
import { countAdmins, publishQuorum } from "./quorum.ts";
import type { ControlScope } from "./scope.ts";
import { ACTIVE_KILLS, type ActivePolicy, POLICY } from "./snapshot.ts";
import { publishVoidings } from "./voidings.ts";

export const policiesSchema: Schema = {
  name: "policies",
  steps: [
    `CREATE TABLE policies (
      version INTEGER PRIMARY KEY, hash TEXT NOT NULL, activated_by TEXT NOT NULL, activated_at TEXT NOT NULL, text TEXT NOT NULL)`,
  ],
};

/** Each upstream's name, and where its calls go and as whom, under the active policy. */
const UPSTREAM_IDENTITIES = metaValue<[string, string][]>("upstream_identities", []);

export interface Activation {
  text: string;
  /** The hash of the policy that this one is meant to replace. */
  ifMatch?: string;
}

/** Kills go by names and types, so each is compared with every policy that it has held under. */
function disarmedKill({ sql, snapshot, policies }: ControlScope, candidate: Policy): Refusal | null {
  for (const kill of snapshot.get(ACTIVE_KILLS)) {
    if (kill.mode === "all" && /^(all|agent:)/.test(kill.scope)) continue;
    const versions = sql.all<{ text: string }>(
      "SELECT DISTINCT text FROM policies WHERE version >= (SELECT ifnull(max(version), 0) FROM policies WHERE activated_at <= ?)",
      kill.engaged_at,
    );
    for (const { text } of versions) {
      const before = loadPolicy(text, policies.keys);
      const how = !Array.isArray(before) && escapeFrom(kill, before, candidate);
      if (!how) continue;
      const detail = `The policy was not accepted: it would get around the kill ${kill.id} (${kill.scope}${kill.mode === "writes" ? ", writes" : ""}), since ${how}. Release the kill first, or leave that change out.`;
      return refuse("conflict", detail, { facts: { kill_id: kill.id } });
    }
  }
  return null;
}

export const activatePolicy: Change<Activation, Omit<ActivePolicy, "text">> = {
  operation: "gate.policy.activate",
  access: ADMINS,
  plan(control, { input: { text, ifMatch }, now }) {
    const { snapshot, sql, policies } = control;
    const policy = loadPolicy(text, policies.keys);
    if (Array.isArray(policy)) return policyRefusal(policy);
    const active = snapshot.get(POLICY);
    if (policy.hash === active.hash) return { unchanged: { version: active.version, hash: active.hash } };
    if (ifMatch !== undefined && ifMatch !== active.hash) {
      return refuse(
        "precondition_failed",
        `The active policy is now ${active.hash}. Read it again before replacing it.`,
      );
    }
    const disarming = disarmedKill(control, policy);
    if (disarming) return disarming;
    const next = { version: active.version + 1, hash: policy.hash };
    const moved = UPSTREAM_IDENTITIES.get(sql)
      .filter(([name, identity]) => policy.upstreams.get(name)?.identity !== identity)
      .map(([name]) => name);
    return {
      details: {
        version: next.version,
        policy_hash: next.hash,
        previous_policy_hash: active.hash,
        moved_upstreams: moved,
      },
      needsQuorum: true,
      identity: policy.hash,
      apply(publication, author) {
        sql.run(
          "INSERT INTO policies VALUES (?, ?, ?, ?, ?)",
          next.version,
          next.hash,
          author,
          timestamp(now),
          text,
        );
        UPSTREAM_IDENTITIES.set(
          sql,
          [...policy.upstreams.values()].map(({ name, identity }) => [name, identity]),
        );
        const earlier = sql
          .all<{ text: string }>(
            "SELECT text FROM policies WHERE version < ? ORDER BY version DESC LIMIT 5",
            next.version,
          )
          .map((row) => loadPolicy(row.text, policies.keys))
          .filter((one): one is Policy => !Array.isArray(one));
        publishFormerNames(snapshot, publication, earlier, policy);
        publication.set(POLICY, { ...next, text });
        publishQuorum(snapshot, publication, policy.settings.admin_quorum, countAdmins(snapshot));
        publishVoidings(
          snapshot,
          publication,
          moved.map((name) => ({
            scope: `upstream:${name}`,
            mode: "all",
            at: now,
            cause: `the URL or credential of "${name}" has changed`,
            endsPending: true,
          })),
        );
        return next;
      },
    };
  },
};
