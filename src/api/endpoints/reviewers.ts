import * as z from "zod";
import { hashJson } from "../../core/hash.ts";
import { type Access, VERIFIERS } from "../../core/principal.ts";
import { isRefusal } from "../../core/refusal.ts";
import { evidenceSchema, heartbeatSchema } from "../../core/review/statements.ts";
import { timestamp } from "../../core/time.ts";
import { findAction } from "../../gate/actions.ts";
import { submitEvidence, submitHeartbeat, watchedAgent } from "../../gate/review/statements.ts";
import { ask } from "../../gate/visit.ts";
import { actionRecordSchema, wholeRecord } from "../action-record.ts";
import { type Endpoint, endpoint, Receipted } from "../endpoint.ts";
import { page, paging } from "../schemas.ts";

const text = z.string();
const PEOPLE_AND_VERIFIERS: Access = { kinds: ["person", "verifier"] };

const waitingSchema = z.object({
  id: text,
  agent: text,
  operation: text,
  target: text.nullable(),
  summary: text.nullable(),
  ends_at: text,
});

const chainsSchema = page(
  z.object({ monitor: text, sequence: z.int(), at: text, whole: z.boolean() }),
).extend({
  now: text.describe("The gateway's clock, by which a monitor should date its events."),
});

export type WaitingAction = z.infer<typeof waitingSchema>;
export type Chains = z.infer<typeof chainsSchema>;

const queue = endpoint(
  {
    method: "get",
    path: "/reviews/queue",
    name: "review.queue",
    summary: "The oldest pending actions that ask for reviewers, and that the caller has not reviewed",
    access: VERIFIERS,
    query: z.strictObject({ limit: paging.limit }),
    reply: page(waitingSchema),
  },
  async ({ visit, query: { limit } }) => {
    const input = { reviewer: visit.caller.id, limit };
    const found = await Promise.all(
      visit.directory.shards.map((shard) => ask(visit, shard, "awaitingReviewer", input)),
    );
    const oldest = found
      .flat()
      .sort((a, b) => a.createdAt - b.createdAt)
      .slice(0, limit);
    const items = oldest.map(({ id, agent, operation, target, summary, endsAt }) => {
      return { id, agent, operation, target, summary, ends_at: timestamp(endsAt) };
    });
    return { items, next: null };
  },
);

const read = endpoint(
  {
    method: "get",
    path: "/actions/{id}/evidence",
    name: "evidence.read",
    summary: "The action's record with its evidence, for a reviewer to judge",
    access: PEOPLE_AND_VERIFIERS,
    reply: actionRecordSchema,
  },
  async ({ visit, param }) => {
    const found = await findAction(visit, param("id"));
    return isRefusal(found) ? found : wholeRecord(visit, found);
  },
);

const attach = endpoint(
  {
    method: "post",
    path: "/actions/{id}/evidence",
    name: "evidence.attach",
    summary: "Attach signed evidence for or against an action",
    access: VERIFIERS,
    body: evidenceSchema,
    reply: z.object({ hash: text.describe("H(item), by which an assessment cites it.") }),
  },
  async ({ visit, param, body }) => {
    const kept = await submitEvidence(visit, param("id"), body);
    return isRefusal(kept) ? kept : new Receipted({ hash: hashJson(body) }, kept.receiptId);
  },
);

const beat = endpoint(
  {
    method: "post",
    path: "/heartbeats",
    name: "heartbeat.send",
    summary: "Add a signed event to the caller's chain of heartbeats for an agent",
    access: VERIFIERS,
    body: heartbeatSchema,
    reply: z.object({ hash: text.describe("The next event's previous_hash.") }),
  },
  async ({ visit, body }) => {
    const kept = await submitHeartbeat(visit, body);
    return isRefusal(kept) ? kept : new Receipted({ hash: hashJson(body) }, kept.receiptId);
  },
);

const chains = endpoint(
  {
    method: "get",
    path: "/heartbeats/{agent}",
    name: "heartbeat.list",
    summary: "Each monitor's last heartbeat for an agent",
    access: PEOPLE_AND_VERIFIERS,
    reply: chainsSchema,
  },
  async ({ visit, param }) => {
    const agent = watchedAgent(visit, param("agent"));
    if (isRefusal(agent)) return agent;
    const { now, chains } = await ask(visit, agent.shard, "heartbeatChains", { agent: agent.id });
    const items = chains.map(({ last: { monitor, sequence, at }, broken }) => ({
      monitor,
      sequence,
      at,
      whole: !broken,
    }));
    return { items, next: null, now: timestamp(now) };
  },
);

export const reviewerEndpoints: Endpoint[] = [queue, read, attach, beat, chains];
