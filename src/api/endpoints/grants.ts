import * as z from "zod";
import { AGENTS_AND_PEOPLE, PEOPLE } from "../../core/principal.ts";
import { isRefusal } from "../../core/refusal.ts";
import { timestamp } from "../../core/time.ts";
import { listStanding, revokeStanding } from "../../gate/standing.ts";
import { endOf, type StandingGrant } from "../../state/shard/standing/table.ts";
import { type Endpoint, endpoint, Receipted } from "../endpoint.ts";
import { page } from "../schemas.ts";

const text = z.string();

const grantSchema = z.object({
  id: text,
  action_id: text,
  agent: text,
  operation: text,
  target: text.nullable(),
  approvers: z.array(text),
  calls: z.int(),
  used_calls: z.int(),
  amount: text.nullable(),
  used_amount: text,
  ends_at: text,
});

export type GrantRecord = z.infer<typeof grantSchema>;

function grantRecord(grant: StandingGrant): GrantRecord {
  const { id, agent, operation, target, limits } = grant;
  return {
    id,
    action_id: grant.actionId,
    agent,
    operation,
    target,
    approvers: grant.approvals.map(({ approver }) => approver),
    calls: limits.calls,
    used_calls: grant.usedCalls,
    amount: limits.amount ?? null,
    used_amount: grant.usedAmount,
    ends_at: timestamp(endOf(grant)),
  };
}

const list = endpoint(
  {
    method: "get",
    path: "/grants",
    name: "standing.list",
    summary: "List the standing grants that can still be used. An agent sees its own",
    access: AGENTS_AND_PEOPLE,
    reply: page(grantSchema),
  },
  async ({ visit }) => ({ items: (await listStanding(visit)).map(grantRecord), next: null }),
);

const revoke = endpoint(
  {
    method: "delete",
    path: "/grants/{id}",
    name: "standing.revoke",
    summary: "Revoke a standing grant",
    access: PEOPLE,
    reply: z.object({ id: text, revoked: z.boolean() }),
  },
  async ({ visit, param }) => {
    const revoked = await revokeStanding(visit, param("id"));
    return isRefusal(revoked)
      ? revoked
      : new Receipted({ id: param("id"), revoked: true }, revoked.receiptId);
  },
);

export const grantEndpoints: Endpoint[] = [list, revoke];
