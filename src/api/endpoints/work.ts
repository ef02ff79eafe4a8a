import * as z from "zod";
import { AGENTS, AGENTS_AND_PEOPLE } from "../../core/principal.ts";
import { isRefusal } from "../../core/refusal.ts";
import { timestamp } from "../../core/time.ts";
import { phaseResult, WORK_STATUSES } from "../../core/work/attestation.ts";
import { MAX_SUBMISSION_BYTES, payloadSchema } from "../../core/work/payload.ts";
import { recordSchema } from "../../core/work/record.ts";
import { shardOf } from "../../gate/actions.ts";
import { ask, revisit } from "../../gate/visit.ts";
import { findAgent, findWork, listWork, workRecordOf } from "../../gate/work/reads.ts";
import { startWork, submitWork } from "../../gate/work/submit.ts";
import { preferredWait } from "../../protocols/http/headers.ts";
import { SUBMIT_WITHIN } from "../../state/shard/work/attest.ts";
import { type Endpoint, endpoint, Receipted } from "../endpoint.ts";
import { hash, page, paging } from "../schemas.ts";
import { summaryView, workSchema, workSummarySchema, workView } from "../work-view.ts";
import { workTaskEndpoints } from "./work-tasks.ts";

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
  async ({ visit }) => {
    const started = await startWork(visit);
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
  async ({ visit, param, body, request }) => {
    const submitted = await submitWork(visit, param("id"), body, request.headers.get("idempotency-key"));
    if (isRefusal(submitted)) return submitted;
    const { work, lateness, receiptId } = submitted;
    if (lateness === null) return new Receipted(workView(work), receiptId);
    const phases = [phaseResult(0, lateness, timestamp(visit.requestedAt))];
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
    reply: page(workSummarySchema),
  },
  async ({ visit, query }) => {
    const found = await listWork(visit, query);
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
  async ({ visit, param, request }) => {
    const [id, wait] = [param("id"), preferredWait(request.headers)];
    const shard = shardOf(visit, id);
    const work = await findWork(visit, id);
    if (isRefusal(work)) return work;
    const view = workView(work);
    if (shard === null || wait === 0 || view.status !== "pending") return view;
    await ask(visit, shard, "awaitAttestation", { id, wait });
    const later = await revisit(visit, (again) => findWork(again, id));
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
  async ({ visit, param }) => {
    const agent = findAgent(visit, param("id"));
    return isRefusal(agent) ? agent : workRecordOf(visit, agent);
  },
);

export const workEndpoints: Endpoint[] = [start, submit, list, read, record, ...workTaskEndpoints];
