import * as z from "zod";
import { RESPONDERS } from "../../core/principal.ts";
import { timestamp } from "../../core/time.ts";
import { checkUp } from "../../gate/checkup.ts";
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
  async ({ visit }) => ({ findings: await checkUp(visit), now: timestamp(visit.clock.now()) }),
);

export const statusEndpoints: Endpoint[] = [status];
