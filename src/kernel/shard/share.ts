import { type HeldPayload, inlineBytes } from "../actions/held-payloads.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import type { Sql } from "../runtime/sql.ts";
import { sweepActions } from "./action-status.ts";
import { storedAction } from "./actions.ts";
import type { Admission } from "./admission.ts";
import type { LeasedShard } from "./scope.ts";

const MIB = 1024 * 1024;
const MAX_OPEN_ACTIONS = 1000;
const MAX_OPEN_BYTES = 64 * MIB;
/** Of one agent's requests in the shard's own database, closed ones too. Further ones go to R2. */
const MAX_INLINE_SHARE = 64 * MIB;
/** A request this small costs the shard no more than its receipts do. The index held_by_agent has the same figure. */
const UNCOUNTED_BYTES = 4096;

function overShare(
  { sql, snapshot }: LeasedShard,
  agent: string,
  adding: { bytes: number; isPending: boolean },
): string | null {
  const [open = { actions: 0, pending: 0, bytes: 0 }] = sql.all<{
    actions: number;
    pending: number;
    bytes: number;
  }>(
    `SELECT count(*) AS actions, total(status = 'pending') AS pending, total(bytes) AS bytes
     FROM actions INDEXED BY open_actions_by_agent WHERE agent = ? AND status IN ('pending', 'approved')`,
    agent,
  );
  const { max_pending } = snapshot.policy.settings;
  if (adding.isPending && open.pending >= max_pending)
    return `This agent has ${max_pending} actions waiting for approval, which is the policy's max_pending. Wait for them, or cancel some.`;
  const most = Math.max(MAX_OPEN_ACTIONS, max_pending);
  if (open.actions >= most)
    return `This agent has ${most} open actions, which is the limit. Execute or cancel some.`;
  return open.bytes + adding.bytes > MAX_OPEN_BYTES
    ? `This agent's open actions may hold ${MAX_OPEN_BYTES / MIB} MiB of requests. Execute or cancel some.`
    : null;
}

/** Why the agent may not open one more action. */
export function shareRefusal(
  shard: LeasedShard,
  { call, drafts }: Admission,
  isPending: boolean,
): Refusal | null {
  const adding = { bytes: (drafts.held ?? drafts.allowed)?.bytes ?? 0, isPending };
  if (!overShare(shard, call.agent, adding)) return null;
  sweepActions(shard);
  const detail = overShare(shard, call.agent, adding);
  return detail ? refuse("rate_limited", detail) : null;
}

/** What the shard keeps of a new action's request. */
export function keptPayload(sql: Sql, agent: string, payload: HeldPayload): HeldPayload {
  const adding = inlineBytes(payload);
  if (adding <= UNCOUNTED_BYTES) return payload;
  const [held] = sql.all<{ bytes: number }>(
    "SELECT total(bytes) AS bytes FROM held INDEXED BY held_by_agent WHERE agent = ? AND bytes > 4096",
    agent,
  );
  return (held?.bytes ?? 0) + adding <= MAX_INLINE_SHARE
    ? payload
    : { ...payload, body: null, actionText: null };
}

/** Tells the Worker when the answer's action still needs its request put in R2. */
export function withStoring<Answer extends object>(
  { sql }: LeasedShard,
  answer: Answer,
): Answer & { storing?: true } {
  const id = "actionId" in answer && answer.actionId;
  return typeof id === "string" && storedAction(sql, id)?.storing ? { ...answer, storing: true } : answer;
}
