import { Buffer } from "node:buffer";
import * as z from "zod";
import type { UpstreamRequest } from "../core/action/action.ts";
import type { Policy } from "../core/policy/policy.ts";
import { isRefusal, type Refusal } from "../core/refusal.ts";
import { MAX_REASON_LENGTH } from "../gate/call.ts";
import { findUpstream } from "../protocols/describe.ts";
import { readRequest } from "../protocols/http/request.ts";
import { time } from "./schemas.ts";

const headers = z.record(
  z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "must be a header's name"),
  z.string().regex(/^[^\0\r\n]*$/, "may not hold a line break"),
);

const requestSchema = z
  .strictObject({
    upstream: z.string(),
    method: z.string(),
    path: z.string().describe("Below the upstream's URL."),
    query: z.string().default("").describe('As in a URL, such as "limit=3".'),
    headers: headers.default({}),
    body: z.string({ error: "must be text, so that its exact bytes are what is approved" }).optional(),
    body_base64: z.base64().optional(),
  })
  .refine(
    ({ body, body_base64 }) => body === undefined || body_base64 === undefined,
    "give body or body_base64, not both",
  );

export const proposalSchema = z.strictObject({
  request: requestSchema,
  execution_count: z.int().min(1).max(10_000).default(1),
  not_before: time.optional(),
  expires_at: time.optional(),
  reason: z.string().max(MAX_REASON_LENGTH).optional(),
});

/** Reads a proposed request just as the same request would be read if it were sent. */
export function proposedRequest(
  policy: Policy,
  proposed: z.infer<typeof requestSchema>,
): UpstreamRequest | Refusal {
  const upstream = findUpstream(policy, proposed.upstream);
  if (isRefusal(upstream)) return upstream;
  const { method, path, query, body = "", body_base64 } = proposed;
  const bytes = new Uint8Array(
    body_base64 === undefined ? Buffer.from(body) : Buffer.from(body_base64, "base64"),
  );
  return readRequest(upstream, {
    method,
    path,
    query: query.replace(/^\?/, ""),
    headers: new Headers(proposed.headers),
    body: bytes,
  });
}
