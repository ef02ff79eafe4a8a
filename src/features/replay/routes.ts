import * as z from "zod";
import { type Endpoint, endpoint } from "../../app/api/endpoint.ts";
import { time } from "../../app/api/schemas.ts";
import { loadPolicy, policyRefusal } from "../../kernel/model/policy/load.ts";
import { MAX_YAML_LENGTH } from "../../kernel/model/policy/yaml-file.ts";
import { OVERSEERS } from "../../kernel/model/principal.ts";
import { findCallPatterns } from "./find-patterns.ts";
import { callPatternSchema } from "./model/call-patterns.ts";
import { replayReportSchema } from "./model/report.ts";
import { replayLedgers } from "./replay.ts";

const text = z.string();
/** Keeps one request far below a Worker's 30 s of processor time and its limit on subrequests. */
const REPLAY_PAGE = 10_000;

const replay = endpoint(
  {
    method: "post",
    path: "/policy/replay",
    name: "policy.replay",
    summary: "Judge a page of the recorded calls under a candidate, newest first. Add the pages up",
    access: OVERSEERS,
    body: z.strictObject({
      policy: text,
      since: time.optional(),
      cursor: text.max(20_000).optional(),
      limit: z.int().min(1).max(REPLAY_PAGE).default(REPLAY_PAGE).describe("About how many entries to read."),
    }),
    bodyLimit: 3 * MAX_YAML_LENGTH,
    reply: replayReportSchema.extend({ next: text.nullable() }),
    readsOnly: true,
  },
  async ({ context, body: { policy, ...scan } }) => {
    const candidate = loadPolicy(policy, context.policies.keys);
    return Array.isArray(candidate) ? policyRefusal(candidate) : replayLedgers(context, candidate, scan);
  },
);

const callPatterns = endpoint(
  {
    method: "get",
    path: "/policy/habits",
    name: "policy.habits",
    summary: "What no rule covers, and what people approve or deny, in the latest entries",
    access: OVERSEERS,
    query: z.strictObject({ since: time.optional() }),
    reply: z.object({ calls: z.int(), complete: z.boolean(), habits: z.array(callPatternSchema) }),
  },
  ({ context, query }) => findCallPatterns(context, query.since),
);

export const replayEndpoints: Endpoint[] = [replay, callPatterns];
