import * as z from "zod";
import { amount } from "../../core/policy/schema/common.ts";
import { standingSchema } from "../../core/policy/schema/rules.ts";
import { AGENTS, AGENTS_AND_PEOPLE, PEOPLE } from "../../core/principal.ts";
import { isRefusal, type Refusal } from "../../core/refusal.ts";
import { findAction, listActions } from "../../gate/actions.ts";
import { readMarks } from "../../gate/call.ts";
import { executeAction } from "../../gate/execute.ts";
import { awaitDecision } from "../../gate/pass.ts";
import { proposeAction } from "../../gate/propose.ts";
import { approveAction, denyAction, type PersonsRuling } from "../../gate/rulings.ts";
import { approveStanding } from "../../gate/standing.ts";
import { ask, revisit, type Visit } from "../../gate/visit.ts";
import { presentedKeyLeak } from "../../protocols/http/agent-credentials.ts";
import { preferredWait } from "../../protocols/http/headers.ts";
import { ACTION_STATUSES } from "../../state/shard/actions.ts";
import { type ActionRecord, actionRecord, actionRecordSchema, wholeRecord } from "../action-record.ts";
import { type Endpoint, endpoint, Receipted } from "../endpoint.ts";
import { proposalSchema, proposedRequest } from "../proposal.ts";
import { hash, page, paging } from "../schemas.ts";

/** Room for the largest body that a policy can allow, in base64. */
const PROPOSAL_LIMIT = 34 * 1024 * 1024;

/** The record, once the action is decided or the wait is over. It repeats nothing that came before it. */
function recordOf(
  visit: Visit,
  id: string,
  wait = 0,
  receiptId?: string | null,
): Promise<Receipted<ActionRecord> | Refusal> {
  return revisit(visit, async (later) => {
    const found = await findAction(later, id);
    if (isRefusal(found)) return found;
    if (wait === 0 || found.action.status !== "pending") {
      const record = await wholeRecord(later, found);
      return isRefusal(record) ? { ...record, actionId: id } : new Receipted(record, receiptId);
    }
    await awaitDecision(later, found.shard, id, wait);
    return recordOf(later, id, 0, receiptId);
  });
}

const propose = endpoint(
  {
    method: "post",
    path: "/actions",
    name: "action.propose",
    summary: "Propose a request without sending it",
    access: AGENTS,
    body: proposalSchema,
    bodyLimit: PROPOSAL_LIMIT,
    reply: actionRecordSchema,
  },
  async ({ visit, request: { headers }, body }) => {
    const marks = readMarks(headers);
    if (isRefusal(marks)) return marks;
    const request = proposedRequest(visit.directory.policy, body.request);
    if (isRefusal(request)) return request;
    const leak = presentedKeyLeak(request, headers);
    if (leak) return leak;
    const [notBefore, expiresAt] = [body.not_before, body.expires_at].map((at) =>
      at ? Date.parse(at) : undefined,
    );
    const call = { ...marks, reason: body.reason ?? marks.reason, request };
    const proposed = await proposeAction(visit, {
      call,
      count: body.execution_count,
      window: { notBefore, expiresAt },
    });
    return isRefusal(proposed)
      ? proposed
      : recordOf(visit, proposed.actionId, marks.wait, proposed.receiptId);
  },
);

const list = endpoint(
  {
    method: "get",
    path: "/actions",
    name: "action.list",
    summary: "List actions, newest first. An agent sees its own",
    access: AGENTS_AND_PEOPLE,
    query: z.strictObject({
      status: z.enum(ACTION_STATUSES).optional(),
      agent: z.string().optional(),
      ...paging,
    }),
    reply: page(actionRecordSchema),
  },
  async ({ visit, query }) => {
    const found = await listActions(visit, query);
    if (isRefusal(found)) return found;
    return { items: found.items.map((item) => actionRecord(visit, item, item.actionText)), next: found.next };
  },
);

const read = endpoint(
  {
    method: "get",
    path: "/actions/{id}",
    name: "action.read",
    summary: 'Read an action. "Prefer: wait=N" waits up to 45 s for its decision',
    access: AGENTS_AND_PEOPLE,
    reply: actionRecordSchema,
  },
  ({ visit, param, request }) => recordOf(visit, param("id"), preferredWait(request.headers)),
);

const rulingSchema = z.strictObject({ action_hash: hash, comment: z.string().max(2000).nullish() });

// OpenAPI cannot derive a type for an exact number.
const standingLimits = standingSchema.extend({
  amount: amount.meta({ type: ["number", "string"] }).optional(),
});

function rulingOf(id: string, { action_hash, comment }: z.infer<typeof rulingSchema>): PersonsRuling {
  return { id, actionHash: action_hash, comment: comment || null, passkey: null };
}

const approve = endpoint(
  {
    method: "post",
    path: "/actions/{id}/approve",
    name: "action.approve",
    summary: "Approve the action that has this hash and, with `standing`, further calls like it",
    access: PEOPLE,
    body: rulingSchema.extend({ standing: standingLimits.optional() }),
    reply: actionRecordSchema,
  },
  async ({ visit, param, body }) => {
    const ruling = rulingOf(param("id"), body);
    const ruled = await (body.standing
      ? approveStanding(visit, ruling, body.standing)
      : approveAction(visit, ruling));
    return isRefusal(ruled) ? ruled : recordOf(visit, ruling.id, 0, ruled.receiptId);
  },
);

const deny = endpoint(
  {
    method: "post",
    path: "/actions/{id}/deny",
    name: "action.deny",
    summary: "Deny the action that has this hash",
    access: PEOPLE,
    body: rulingSchema,
    reply: actionRecordSchema,
  },
  async ({ visit, param, body }) => {
    const ruled = await denyAction(visit, rulingOf(param("id"), body));
    return isRefusal(ruled) ? ruled : recordOf(visit, param("id"), 0, ruled.receiptId);
  },
);

const execute = endpoint(
  {
    method: "post",
    path: "/actions/{id}/execute",
    name: "action.execute",
    summary: "Send the stored, approved request. The reply is the upstream's",
    access: AGENTS,
    replyType: "*/*",
  },
  async ({ visit, param, request: { headers } }) => {
    const marks = readMarks(headers);
    return isRefusal(marks) ? marks : executeAction(visit, param("id"), marks, headers);
  },
);

const cancel = endpoint(
  {
    method: "post",
    path: "/actions/{id}/cancel",
    name: "action.cancel",
    summary: "Withdraw a pending or approved action",
    access: AGENTS,
    reply: actionRecordSchema,
  },
  async ({ visit, param }) => {
    const { id: agent, shard } = visit.caller;
    const ruled = await ask(visit, shard, "cancel", { id: param("id"), agent });
    return isRefusal(ruled) ? ruled : recordOf(visit, param("id"), 0, ruled.receiptId);
  },
);

export const actionEndpoints: Endpoint[] = [propose, list, read, approve, deny, execute, cancel];
