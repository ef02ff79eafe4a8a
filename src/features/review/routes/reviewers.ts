import * as z from "zod";
import { actionRecordSchema, wholeRecord } from "../../../app/api/action-record.ts";
import { type Endpoint, endpoint, Receipted } from "../../../app/api/endpoint.ts";
import { pageSchema, paging } from "../../../app/api/schemas.ts";
import { findAction } from "../../../kernel/actions/find.ts";
import { ask } from "../../../kernel/context.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { type Access, VERIFIERS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { evidenceSchema, heartbeatSchema } from "../model/statements.ts";
import { submitEvidence, submitHeartbeat, watchedAgent } from "../statements.ts";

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

const chainsSchema = pageSchema(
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
    reply: pageSchema(waitingSchema),
  },
  async ({ context, query: { limit } }) => {
    const input = { reviewer: context.caller.id, limit };
    const found = await Promise.all(
      context.snapshot.shards.map((shard) => ask(context, shard, "awaitingReviewer", input)),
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
  async ({ context, param }) => {
    const found = await findAction(context, param("id"));
    return isRefusal(found) ? found : wholeRecord(context, found);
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
  async ({ context, param, body }) => {
    const kept = await submitEvidence(context, param("id"), body);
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
  async ({ context, body }) => {
    const kept = await submitHeartbeat(context, body);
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
  async ({ context, param }) => {
    const agent = await watchedAgent(context, param("agent"));
    if (isRefusal(agent)) return agent;
    const { now, chains } = await ask(context, agent.shard, "heartbeatChains", { agent: agent.id });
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
