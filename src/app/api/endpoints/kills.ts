import * as z from "zod";
import { engageKill } from "../../../kernel/control/engage-kill.ts";
import { PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { askChange } from "../../changes.ts";
import { changeReply, type Endpoint, endpoint, Receipted } from "../endpoint.ts";
import { killScope, pageOf, pageSchema, paging, reason } from "../schemas.ts";

const text = z.string();
const mode = z.enum(["all", "writes"]);

const killSchema = z.object({
  id: text,
  scope: text,
  mode,
  reason: text,
  engaged_by: text,
  engaged_at: text,
  released_by: text.nullable(),
  released_at: text.nullable(),
  release_reason: text.nullable(),
});

const engagedSchema = killSchema.extend({
  in_flight: z.int().describe("How many calls in its scope were admitted before it and may still finish."),
  in_flight_calls: z.array(
    z.object({ receipt_id: text, agent: text, operation: text.nullable(), admitted_at: text.nullable() }),
  ),
  uncounted_shards: z
    .array(z.int())
    .describe("Shards that did not report their calls. The kill holds for them too."),
});

export type EngagedKill = z.infer<typeof engagedSchema>;

const engage = endpoint(
  {
    method: "post",
    path: "/kills",
    name: "kill",
    summary: "Stop calls. The reply comes once no shard can admit one",
    access: RESPONDERS,
    body: z.strictObject({
      scope: killScope,
      reason,
      mode: mode.default("all"),
    }),
    reply: engagedSchema,
  },
  async ({ context, body }) => {
    const engaged = await engageKill(context, body);
    if (isRefusal(engaged)) return engaged;
    const { calls, silentShards } = engaged.inFlight;
    const in_flight_calls = calls.map(({ receiptId, agent, operation, admittedAt }) => ({
      receipt_id: receiptId,
      agent,
      operation,
      admitted_at: admittedAt,
    }));
    return new Receipted(
      { ...engaged.kill, in_flight: calls.length, in_flight_calls, uncounted_shards: silentShards },
      engaged.receiptId,
    );
  },
);

const release = endpoint(
  {
    method: "post",
    path: "/kills/{id}/release",
    name: "kill.release",
    summary: "Release a kill. The grants that it voided stay void",
    access: RESPONDERS,
    body: z.strictObject({ reason }),
    reply: killSchema,
  },
  async ({ context, param, body }) => {
    const input = { id: param("id"), ...body };
    return changeReply(await askChange(context, "releaseKill", input), (kill) => kill);
  },
);

const list = endpoint(
  {
    method: "get",
    path: "/kills",
    name: "kill.list",
    summary: "List kills, newest first",
    access: PEOPLE,
    query: z.strictObject(paging),
    reply: pageSchema(killSchema),
  },
  async ({ context, query: { cursor, limit } }) =>
    pageOf(await askControl(context.stubs, "listKills", { before: cursor, limit: limit + 1 }), limit),
);

export const killEndpoints: Endpoint[] = [engage, release, list];
