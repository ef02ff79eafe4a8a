import * as z from "zod";
import { type Endpoint, endpoint, Receipted } from "../../../app/api/endpoint.ts";
import { hash, pageSchema, paging } from "../../../app/api/schemas.ts";
import { shardOf } from "../../../kernel/actions/find.ts";
import { ask, retryIfStale } from "../../../kernel/context.ts";
import { recordSchema } from "../../../kernel/model/agent-record.ts";
import { AGENTS, AGENTS_AND_PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { preferredWait } from "../../../kernel/protocols/http/headers.ts";
import { phaseResult, WORK_STATUSES } from "../model/attestation.ts";
import { MAX_SUBMISSION_BYTES, payloadSchema } from "../model/payload.ts";
import { findAgent, findWork, listWork, workRecordOf } from "../reads.ts";
import { SUBMIT_WITHIN } from "../shard/attest.ts";
import { startWork, submitWork } from "../submit.ts";
import { workTaskEndpoints } from "./tasks.ts";
import { summaryView, workSchema, workSummarySchema, workView } from "./view.ts";

const text = z.string();

const start = endpoint(
  {
    method: "post",
    path: "/work",
    name: "work.start",
    summary: "Start a piece of work, and get the seed that its report must hold",
    access: AGENTS,
    reply: z.object({ id: text, continuity_seed: text.describe("Shown once."), submit_by: text }),
  },
  async ({ context }) => {
    const started = await startWork(context);
    if (isRefusal(started)) return started;
    const { work, seed } = started;
    const reply = { id: work.id, continuity_seed: seed, submit_by: timestamp(work.start.at + SUBMIT_WITHIN) };
    return new Receipted(reply, work.seedReceipt.id);
  },
);

// It reads the body as text: the payload is stored as it was written, and a malformed one is a rejection.
const submitText = endpoint(
  {
    method: "post",
    path: "/work/{id}/submit",
    name: "work.submit",
    summary: "Report what was done. Phase 0 answers at once, with pending or rejected",
    access: AGENTS,
    body: text,
    bodyType: "application/json",
    bodyLimit: MAX_SUBMISSION_BYTES,
    reply: workSchema,
  },
  async ({ context, param, body, request }) => {
    const submitted = await submitWork(context, param("id"), body, request.headers.get("idempotency-key"));
    if (isRefusal(submitted)) return submitted;
    const { work, lateness, receiptId } = submitted;
    if (lateness === null) return new Receipted(workView(work), receiptId);
    const phases = [phaseResult(0, lateness, timestamp(context.requestedAt))];
    return new Receipted(workView({ ...work, phases, submission: null, attestation: null }), receiptId);
  },
);

const submit: Endpoint = {
  ...submitText,
  route: { ...submitText.route, body: z.object({ payload: payloadSchema, payload_hash: hash }) },
};

const list = endpoint(
  {
    method: "get",
    path: "/work",
    name: "work.list",
    summary: "List work, newest first. An agent sees its own",
    access: AGENTS_AND_PEOPLE,
    query: z.strictObject({ status: z.enum(WORK_STATUSES).optional(), agent: text.optional(), ...paging }),
    reply: pageSchema(workSummarySchema),
  },
  async ({ context, query }) => {
    const found = await listWork(context, query);
    return isRefusal(found) ? found : { items: found.items.map(summaryView), next: found.next };
  },
);

const read = endpoint(
  {
    method: "get",
    path: "/work/{id}",
    name: "work.read",
    summary: 'Read a work and its attestation. "Prefer: wait=N" waits up to 45 s for pending work',
    access: AGENTS_AND_PEOPLE,
    reply: workSchema,
  },
  async ({ context, param, request }) => {
    const [id, wait] = [param("id"), preferredWait(request.headers)];
    const shard = shardOf(context, id);
    const work = await findWork(context, id);
    if (isRefusal(work)) return work;
    const view = workView(work);
    if (shard === null || wait === 0 || view.status !== "pending") return view;
    const connection = { caller: context.caller.id, request: context.id, milliseconds: wait };
    const waited = await ask(context, shard, "awaitAttestation", { id, ...connection });
    if (isRefusal(waited)) return waited;
    const later = await retryIfStale(context, (again) => findWork(again, id));
    return isRefusal(later) ? later : workView(later);
  },
);

const record = endpoint(
  {
    method: "get",
    path: "/principals/{id}/record",
    name: "work.record",
    summary: "Read an agent's record of attested work. An agent may read its own",
    access: AGENTS_AND_PEOPLE,
    reply: recordSchema,
  },
  async ({ context, param }) => {
    const agent = findAgent(context, param("id"));
    return isRefusal(agent) ? agent : workRecordOf(context, agent);
  },
);

export const workEndpoints: Endpoint[] = [start, submit, list, read, record, ...workTaskEndpoints];
