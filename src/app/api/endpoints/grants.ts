import * as z from "zod";
import { listStanding, revokeStanding } from "../../../kernel/actions/standing.ts";
import { AGENTS_AND_PEOPLE, PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { endOf, type StandingGrant } from "../../../kernel/shard/standing/table.ts";
import { type Endpoint, endpoint, Receipted } from "../endpoint.ts";
import { pageSchema } from "../schemas.ts";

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
  currency: text.nullable().describe("Amounts are in its minor units."),
  decimals: z.int().optional().describe("Set where the service's minor unit is not ISO's."),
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
    currency: grant.currency ?? null,
    decimals: grant.decimals,
    ends_at: timestamp(endOf(grant)),
  };
}

const list = endpoint(
  {
    method: "get",
    path: "/grants",
    name: "standing.list",
    summary: "List the standing grants that can still be used. An agent or a session sees its own",
    access: AGENTS_AND_PEOPLE,
    reply: pageSchema(grantSchema),
  },
  async ({ context }) => {
    const grants = await listStanding(context);
    const own = grants.filter(({ session }) => !context.session || session === context.session.id);
    return { items: own.map(grantRecord), next: null };
  },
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
  async ({ context, param }) => {
    const revoked = await revokeStanding(context, param("id"));
    return isRefusal(revoked)
      ? revoked
      : new Receipted({ id: param("id"), revoked: true }, revoked.receiptId);
  },
);

export const grantEndpoints: Endpoint[] = [list, revoke];
