import * as z from "zod";
import { type Endpoint, endpoint, Receipted } from "../../../app/api/endpoint.ts";
import { receiptSchema } from "../../../app/api/receipt-schema.ts";
import { pageSchema } from "../../../app/api/schemas.ts";
import { EVERYONE, VERIFIERS } from "../../../kernel/model/principal.ts";
import { isRefusal, refuse } from "../../../kernel/model/refusal.ts";
import { preferredWait } from "../../../kernel/protocols/http/headers.ts";
import { evidencePage, ownReceipt } from "../evidence.ts";
import { verdictSchema } from "../model/verdict.ts";
import { findWork, submittedPayload } from "../reads.ts";
import { assignmentOf, giveVerdict, nextTask } from "../tasks.ts";

/** Fits the most findings that a verdict lists, even in multi-byte characters. */
const VERDICT_LIMIT = 1024 * 1024;

const text = z.string();

const taskSchema = z.discriminatedUnion("phase", [
  z.object({ work_id: text, phase: z.literal(1) }),
  z.object({
    work_id: text,
    phase: z.literal(2),
    agent: text,
    seed_receipt: receiptSchema,
    recycled: z.object({ count: z.int(), first: z.array(z.object({ item: text, work_id: text })) }),
  }),
]);

const take = endpoint(
  {
    method: "post",
    path: "/work/tasks",
    name: "work.task",
    summary: 'Take a work that waits for a phase. "Prefer: wait=N" waits up to 45 s for one',
    access: VERIFIERS,
    body: z.strictObject({ phase: z.literal([1, 2]) }),
    reply: z.object({ task: taskSchema.nullable() }),
  },
  async ({ context, body, request }) => {
    const task = await nextTask(context, body.phase, preferredWait(request.headers));
    return isRefusal(task) ? task : { task };
  },
);

const payload = endpoint(
  {
    method: "get",
    path: "/work/{id}/payload",
    name: "work.payload",
    summary: "Read a payload's stored bytes. A verifier may while the work waits for a phase that it can do",
    access: EVERYONE,
    replyType: "application/octet-stream",
  },
  async ({ context, param }) => {
    const id = param("id");
    const found =
      context.caller.kind === "verifier" ? await assignmentOf(context, id) : await findWork(context, id);
    if (isRefusal(found)) return found;
    const stored = await submittedPayload(context, "work" in found ? found.work : found);
    if (stored === null)
      return refuse(
        "not_found",
        "A payload is kept only once it has passed phase 0, and until a call that it claims is erased.",
      );
    const headers = { "Content-Type": "application/octet-stream", "Cache-Control": "no-store" };
    return new Response(stored, { headers });
  },
);

const evidence = endpoint(
  {
    method: "get",
    path: "/work/{id}/evidence",
    name: "work.evidence",
    summary: "For phase 2: the calls that a work covers. A page can be empty and still have a next",
    access: VERIFIERS,
    query: z.strictObject({ cursor: z.coerce.number().int().min(0).optional() }),
    reply: pageSchema(
      z.object({
        receipt: receiptSchema,
        action: text.nullable().describe("The text that action_hash is of, if it is kept."),
        subjects: z.array(z.object({ operation: text, type: text, target: text.nullable() })),
        elsewhere: z.boolean().describe("Whether the other work that it is tagged with answers for it."),
      }),
    ),
  },
  async ({ context, param, query }) => {
    const assignment = await assignmentOf(context, param("id"), 2);
    return isRefusal(assignment) ? assignment : evidencePage(context, assignment, query.cursor);
  },
);

const receipt = endpoint(
  {
    method: "get",
    path: "/work/{id}/receipts/{receipt_id}",
    name: "work.receipt",
    summary: "For phase 2: a receipt of the work's agent that a claim names",
    access: VERIFIERS,
    reply: receiptSchema,
  },
  async ({ context, param }) => {
    const assignment = await assignmentOf(context, param("id"), 2);
    if (isRefusal(assignment)) return assignment;
    const found = await ownReceipt(context, assignment, param("receipt_id"));
    return found ?? refuse("not_found", "This agent has no such receipt.");
  },
);

const verdict = endpoint(
  {
    method: "post",
    path: "/work/{id}/verdicts",
    name: "work.verdict",
    summary: "Give one phase's signed verdict. The reply does not say what came of it",
    access: VERIFIERS,
    body: verdictSchema,
    bodyLimit: VERDICT_LIMIT,
    reply: z.object({ work_id: text, phase: z.int() }),
  },
  async ({ context, param, body }) => {
    const given = await giveVerdict(context, param("id"), body);
    return isRefusal(given)
      ? given
      : new Receipted({ work_id: body.work_id, phase: body.phase }, given.receiptId);
  },
);

export const workTaskEndpoints: Endpoint[] = [take, payload, evidence, receipt, verdict];
