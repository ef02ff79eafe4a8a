import { loadPolicy, policyRefusal } from "../model/policy/load.ts";
import { ADMINS } from "../model/principal.ts";
import { refuse } from "../model/refusal.ts";
import { timestamp } from "../model/time.ts";
import { metaValue } from "../runtime/meta.ts";
import type { Schema } from "../runtime/sql.ts";
import type { Change } from "./change.ts";
import { countAdmins, publishQuorum } from "./quorum.ts";
import { type ActivePolicy, POLICY } from "./snapshot.ts";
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

export const activatePolicy: Change<Activation, Omit<ActivePolicy, "text">> = {
  operation: "gate.policy.activate",
  access: ADMINS,
  plan({ snapshot, sql, policies }, { input: { text, ifMatch }, by, now }) {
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
      apply(publication) {
        sql.run(
          "INSERT INTO policies VALUES (?, ?, ?, ?, ?)",
          next.version,
          next.hash,
          by,
          timestamp(now),
          text,
        );
        UPSTREAM_IDENTITIES.set(
          sql,
          [...policy.upstreams.values()].map(({ name, identity }) => [name, identity]),
        );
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
