import { Buffer, isUtf8 } from "node:buffer";
import * as z from "zod";
import type { FoundAction } from "../../kernel/actions/find.ts";
import { heldRequest } from "../../kernel/actions/held-payloads.ts";
import { heldActionText } from "../../kernel/actions/held-request.ts";
import { tokenFor } from "../../kernel/actions/own-token.ts";
import type { CallerContext } from "../../kernel/context.ts";
import type { Action } from "../../kernel/model/action/action.ts";
import { originSchema } from "../../kernel/model/action/origin.ts";
import { parseOwnJson } from "../../kernel/model/json/parse.ts";
import type { CallNotes } from "../../kernel/model/ledger/notes.ts";
import { EXECUTION_STATUSES } from "../../kernel/model/ledger/receipt.ts";
import { formatMoney } from "../../kernel/model/money.ts";
import { runMode } from "../../kernel/model/policy/schema/common.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { timestamp } from "../../kernel/model/time.ts";
import { approvalUrl } from "../../kernel/protocols/links.ts";
import type { ActionView } from "../../kernel/shard/action-reads.ts";
import { ACTION_STATUSES } from "../../kernel/shard/actions.ts";

const text = z.string();
const words = z.object({ at: text, comment: text.nullable() });

const actionSchema = z.object({
  operation: text,
  target: text.nullable(),
  parameters: z.object({ path: z.unknown(), query: z.unknown(), body: z.unknown() }),
  filesystem_scope: z.array(text),
  network_scope: z.array(text),
  execution_count: z.int(),
  not_before: text,
  expires_at: text,
  request_digest: text,
  run: runMode.optional(),
});

export const actionRecordSchema = z.object({
  id: text,
  status: z.enum(ACTION_STATUSES),
  agent: text,
  operation: text,
  target: text.nullable(),
  amount: text.nullable().describe("For one execution. Null when it is absent, which counts as unlimited."),
  currency: text.nullable().describe("An ISO 4217 code. The amount is in its minor units."),
  money: text.nullable().describe("The amount as people read it, where its currency is known."),
  session: text.nullable(),
  facts: z
    .array(z.object({ name: text, operation: text, read_at: text, value: z.unknown() }))
    .optional()
    .describe(
      "The parts of what the gateway looked up that the policy reads. Only for people, and not in lists.",
    ),
  summary: text.nullable(),
  erased: z
    .boolean()
    .describe("Whether its request, target, amount and words have been erased. They are then null."),
  reason: text.nullable().describe("The agent's own claim. Nothing has checked it."),
  origin: originSchema
    .nullable()
    .describe("The intake conversation that led to it, in the agent's own unchecked words."),
  action: actionSchema.nullable().describe("Null in a list when it is large, and once it has been erased."),
  action_hash: text,
  request: z
    .object({
      upstream: text,
      method: text,
      path: text,
      query: text,
      headers: z.record(text, text),
      body: text.optional(),
      body_base64: text.optional(),
    })
    .optional()
    .describe(
      "What will be sent. It has the body only when the parameters cannot show it, and in base64 unless it is plain text. Not in lists.",
    ),
  decision: z.enum(["ALLOW", "REQUIRE_APPROVAL", "BLOCK"]),
  rules: z.array(text),
  reasons: z.array(text),
  risk: z.object({
    category: text,
    score: z.int(),
    level: text,
    parts: z.object({ base: z.int(), role: z.int(), amount: z.int(), target: z.int() }),
  }),
  waiting_for: z
    .array(z.object({ rule: text, role: text, passkey: z.boolean(), owner_only: z.literal(true).optional() }))
    .describe(
      "One for each person still needed. With owner_only it is the agent's owner, whatever the role.",
    ),
  reviewers_required: z
    .int()
    .describe("How many independent reviewers must support it before anyone can approve."),
  approvals: z.array(words.extend({ approver: text, passkey: z.boolean() })),
  denial: words.extend({ by: text }).nullable(),
  void_cause: text.nullable(),
  created_at: text,
  ends_at: text.describe("The end of the time to decide or, once approved, of the grant."),
  repeat_of: text.nullable(),
  run: runMode.nullable().describe("Set when the gateway sends it by itself once it is approved."),
  intent: text.nullable(),
  outcome: z
    .object({
      execution_status: z.enum(EXECUTION_STATUSES),
      receipt_id: text,
      upstream_status: z.int().nullable(),
    })
    .nullable()
    .describe("Of its latest attempt. Null before the first, and while one is running."),
  uses: z.int(),
  receipt_ids: z.array(text),
  approval_url: text,
  token: text.optional().describe("Only for its agent, and only while it is approved."),
});

export type ActionRecord = z.infer<typeof actionRecordSchema>;

export function actionRecord(
  context: CallerContext,
  { action, waitingFor, outcome }: ActionView,
  actionText: string | null,
): ActionRecord {
  const { id, status, agent, operation, target, amount, summary, reason, uses, denial } = action;
  const { decision, rules, reasons, risk } = action.decision;
  return {
    id,
    status,
    agent,
    operation,
    target,
    amount,
    currency: action.currency ?? null,
    money: amount !== null && action.currency ? formatMoney(amount, action) : null,
    session: action.session ?? null,
    summary: context.caller.kind === "agent" && action.fromFacts?.includes("summary") ? null : summary,
    erased: action.erased === true,
    reason,
    origin: originSchema.nullable().parse(action.origin),
    action: actionText === null ? null : parseOwnJson<Action>(actionText),
    action_hash: action.actionHash,
    decision,
    rules,
    reasons,
    risk,
    waiting_for: waitingFor.map(({ rule, role, passkey, owner }) => ({
      rule,
      role,
      passkey,
      ...(owner === "only" && { owner_only: true }),
    })),
    reviewers_required: action.decision.reviewers,
    approvals: action.approvals.map(({ approver, at, comment, passkey }) => ({
      approver,
      at: timestamp(at),
      comment,
      passkey: passkey !== null,
    })),
    denial: denial && { ...denial, at: timestamp(denial.at) },
    void_cause: action.voidCause,
    created_at: timestamp(action.createdAt),
    ends_at: timestamp(action.endsAt),
    repeat_of: action.repeatOf,
    run: action.run ?? null,
    intent: action.intent,
    outcome: outcome?.running ? null : outcome,
    uses,
    receipt_ids: action.receiptIds,
    approval_url: approvalUrl(context.origin, id),
    token: context.caller.id === agent ? tokenFor(context, action) : undefined,
  };
}

/** A file of control characters is valid UTF-8, and would be six times its size as a JSON string. */
function isText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !/[^\t\n\r -\xff]/.test(bytes.toString("latin1"));
}

export function factRecords(knowledge: CallNotes["knowledge"] = []): ActionRecord["facts"] {
  return knowledge
    .flatMap((kept) => kept.facts)
    .map(({ name, source, readAt, mattered }) => ({
      name,
      operation: source,
      read_at: timestamp(readAt),
      value: mattered === null ? "[too large to keep]" : parseOwnJson(mattered),
    }));
}

async function recordWithRequest(
  context: CallerContext,
  found: FoundAction,
): Promise<ActionRecord | Refusal> {
  const { action, payload } = found;
  if (!payload) return actionRecord(context, found, null);
  const actionText = await heldActionText(context, { id: action.id, payload });
  if (isRefusal(actionText)) return actionText;
  const record = {
    ...actionRecord(context, found, actionText),
    ...(context.caller.kind !== "agent" && { facts: factRecords(payload.knowledge) }),
  };
  const { bound, passed, ...place } = payload.request;
  const request = { ...place, headers: bound };
  if (record.action?.parameters.body !== null) return { ...record, request };
  const bytes = Buffer.from((await heldRequest(context.env, action.id, payload)).body);
  const body = isText(bytes) ? { body: bytes.toString() } : { body_base64: bytes.toString("base64") };
  return { ...record, request: { ...request, ...body } };
}

/** The record with the request that will be sent, and with what features add. */
export async function wholeRecord(
  context: CallerContext,
  found: FoundAction,
): Promise<ActionRecord | Refusal> {
  const record = await recordWithRequest(context, found);
  if (isRefusal(record)) return record;
  const added = await Promise.all(
    context.features.map(({ actionMembers }) => actionMembers?.read(context, found)),
  );
  return Object.assign(record, ...added);
}
