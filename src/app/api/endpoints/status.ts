import * as z from "zod";
import { RESPONDERS } from "../../../kernel/model/principal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { runHealthChecks } from "../checkup.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";

const statusSchema = z.object({
  now: z.string(),
  findings: z.array(
    z.object({ check: z.string(), status: z.enum(["ok", "warning", "failed"]), detail: z.string() }),
  ),
});

export type Status = z.infer<typeof statusSchema>;

const status = endpoint(
  {
    method: "get",
    path: "/status",
    name: "status.read",
    summary: "Check Control, every shard, D1, R2 and the secrets that the policy names",
    access: RESPONDERS,
    reply: statusSchema,
  },
  async ({ context }) => ({ findings: await runHealthChecks(context), now: timestamp(context.clock.now()) }),
);

export const statusEndpoints: Endpoint[] = [status];
