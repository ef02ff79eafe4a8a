import * as z from "zod";
import { executeAction, storedReply } from "../../../kernel/actions/execute.ts";
import { findAction, listActions } from "../../../kernel/actions/find.ts";
import { proposeAction } from "../../../kernel/actions/propose.ts";
import { approveStanding } from "../../../kernel/actions/standing.ts";
import {
  approveAction,
  denyAction,
  type VoteRequest,
  withdrawApproval,
} from "../../../kernel/actions/votes.ts";
import { readMarks } from "../../../kernel/call.ts";
import { ask, type CallerContext, retryIfStale } from "../../../kernel/context.ts";
import { awaitDecision } from "../../../kernel/hold.ts";
import { amount } from "../../../kernel/model/policy/schema/common.ts";
import { standingSchema } from "../../../kernel/model/policy/schema/rules.ts";
import { AGENTS, AGENTS_AND_PEOPLE, PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal } from "../../../kernel/model/refusal.ts";
import { presentedKeyLeak } from "../../../kernel/protocols/http/agent-credentials.ts";
import { preferredWait } from "../../../kernel/protocols/http/headers.ts";
import { ACTION_STATUSES } from "../../../kernel/shard/actions.ts";
import { type ActionRecord, actionRecord, actionRecordSchema, wholeRecord } from "../action-record.ts";
import { type Endpoint, endpoint, Receipted } from "../endpoint.ts";
import { proposalSchema, proposedRequest } from "../proposal.ts";
import { hash, pageSchema, paging } from "../schemas.ts";

/** Fits the largest body that a policy can allow, in base64. */
const PROPOSAL_LIMIT = 34 * 1024 * 1024;

/** The record, once the action is decided or the wait is over. A stale epoch retries only this read. */
function recordOf(
  context: CallerContext,
  id: string,
  wait = 0,
  receiptId?: string | null,
): Promise<Receipted<ActionRecord> | Refusal> {
  return retryIfStale(context, async (later) => {
    const found = await findAction(later, id);
    if (isRefusal(found)) return found;
    if (wait === 0 || found.action.status !== "pending") {
      const record = await wholeRecord(later, found);
      return isRefusal(record) ? { ...record, actionId: id } : new Receipted(record, receiptId);
    }
    const waited = await awaitDecision(later, found.shard, id, wait);
    // A proposal has been made by now, so its record is the answer.
    return isRefusal(waited) && !receiptId ? waited : recordOf(later, id, 0, receiptId);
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
  async ({ context, request: { headers }, body }) => {
    const marks = readMarks(headers);
    if (isRefusal(marks)) return marks;
    const request = proposedRequest(context.snapshot.policy, body.request);
    if (isRefusal(request)) return request;
    const leak = presentedKeyLeak(request, headers);
    if (leak) return leak;
    const [notBefore, expiresAt] = [body.not_before, body.expires_at].map((at) =>
      at ? Date.parse(at) : undefined,
    );
    const call = { ...marks, reason: body.reason ?? marks.reason, run: body.run ?? marks.run, request };
    const proposed = await proposeAction(context, {
      call,
      count: body.execution_count,
      window: { notBefore, expiresAt },
    });
    return isRefusal(proposed)
      ? proposed
      : recordOf(context, proposed.actionId, marks.wait, proposed.receiptId);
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
    reply: pageSchema(actionRecordSchema),
  },
  async ({ context, query }) => {
    const found = await listActions(context, query);
    if (isRefusal(found)) return found;
    return {
      items: found.items.map((item) => actionRecord(context, item, item.actionText)),
      next: found.next,
    };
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
  ({ context, param, request }) => recordOf(context, param("id"), preferredWait(request.headers)),
);

const voteSchema = z.strictObject({ action_hash: hash, comment: z.string().max(2000).nullish() });

// OpenAPI cannot derive a type for an exact number.
const standingLimits = standingSchema.extend({
  amount: amount.meta({ type: ["number", "string"] }).optional(),
});

function voteOf(id: string, { action_hash, comment }: z.infer<typeof voteSchema>): VoteRequest {
  return { id, actionHash: action_hash, comment: comment || null, passkey: null };
}

const approve = endpoint(
  {
    method: "post",
    path: "/actions/{id}/approve",
    name: "action.approve",
    summary: "Approve the action that has this hash and, with `standing`, further calls like it",
    access: PEOPLE,
    body: voteSchema.extend({ standing: standingLimits.optional() }),
    reply: actionRecordSchema,
  },
  async ({ context, param, body }) => {
    const vote = voteOf(param("id"), body);
    const recorded = await (body.standing
      ? approveStanding(context, vote, body.standing)
      : approveAction(context, vote));
    return isRefusal(recorded) ? recorded : recordOf(context, vote.id, 0, recorded.receiptId);
  },
);

const deny = endpoint(
  {
    method: "post",
    path: "/actions/{id}/deny",
    name: "action.deny",
    summary: "Deny the action that has this hash",
    access: PEOPLE,
    body: voteSchema,
    reply: actionRecordSchema,
  },
  async ({ context, param, body }) => {
    const recorded = await denyAction(context, voteOf(param("id"), body));
    return isRefusal(recorded) ? recorded : recordOf(context, param("id"), 0, recorded.receiptId);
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
  async ({ context, param, request: { headers } }) => {
    const marks = readMarks(headers);
    return isRefusal(marks) ? marks : executeAction(context, param("id"), marks, headers);
  },
);

const reply = endpoint(
  {
    method: "get",
    path: "/actions/{id}/reply",
    name: "action.reply",
    summary:
      'Get the upstream\'s stored reply. "Prefer: wait=N" waits up to 45 s for the approval and the run',
    access: AGENTS,
    replyType: "*/*",
    asksOfCall: true,
  },
  ({ context, param, request }) => storedReply(context, param("id"), preferredWait(request.headers)),
);

const withdraw = endpoint(
  {
    method: "post",
    path: "/actions/{id}/withdraw",
    name: "action.withdraw",
    summary: "Take back your approval, if it is unspent. The action waits again, and its token is void",
    access: PEOPLE,
    body: voteSchema.pick({ comment: true }),
    reply: actionRecordSchema,
  },
  async ({ context, param, body }) => {
    const recorded = await withdrawApproval(context, param("id"), body.comment || null);
    return isRefusal(recorded) ? recorded : recordOf(context, param("id"), 0, recorded.receiptId);
  },
);

const cancel = endpoint(
  {
    method: "post",
    path: "/actions/{id}/cancel",
    name: "action.cancel",
    summary: "Cancel a pending or approved action",
    access: AGENTS,
    reply: actionRecordSchema,
  },
  async ({ context, param }) => {
    const { id: agent, shard } = context.caller;
    const recorded = await ask(context, shard, "cancel", {
      id: param("id"),
      agent,
      session: context.session?.id,
    });
    return isRefusal(recorded) ? recorded : recordOf(context, param("id"), 0, recorded.receiptId);
  },
);

export const actionEndpoints: Endpoint[] = [
  propose,
  list,
  read,
  approve,
  deny,
  withdraw,
  execute,
  reply,
  cancel,
];
