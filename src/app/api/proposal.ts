import { Buffer } from "node:buffer";
import * as z from "zod";
import { MAX_REASON_LENGTH } from "../../kernel/call.ts";
import { findUpstream } from "../../kernel/describe.ts";
import type { UpstreamRequest } from "../../kernel/model/action/action.ts";
import { SESSION_HEADER } from "../../kernel/model/mcp.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { runMode } from "../../kernel/model/policy/schema/common.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { readRequest, type SentRequest } from "../../kernel/protocols/http/request.ts";
import { isMcp, type McpUpstream, readMcpRequest } from "../../kernel/protocols/mcp/request.ts";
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
  run: runMode.optional().describe("Has the gateway send it once it is approved."),
  execution_count: z.int().min(1).max(10_000).default(1),
  not_before: time.optional(),
  expires_at: time.optional(),
  reason: z.string().max(MAX_REASON_LENGTH).optional(),
});

function proposedMcpRequest(upstream: McpUpstream, sent: SentRequest): UpstreamRequest | Refusal {
  const { max_body } = upstream.settings;
  if (sent.body.byteLength > max_body)
    return refuse("too_large", `The body is larger than the limit of ${max_body} bytes.`);
  if (sent.headers.has(SESSION_HEADER))
    return refuse(
      "bad_request",
      "Leave out Mcp-Session-Id: the gateway opens a session of its own to execute an action.",
    );
  const read = readMcpRequest(upstream, sent);
  if (isRefusal(read)) return refuse(read.refused, read.detail);
  return Object.values(read.round).some((member) => member !== undefined)
    ? refuse(
        "bad_request",
        "An action cannot hold requestState or inputResponses. Send further rounds to the MCP endpoint.",
      )
    : read.request;
}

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
  const sent = {
    method,
    path,
    query: query.replace(/^\?/, ""),
    headers: new Headers(proposed.headers),
    body: bytes,
  };
  return isMcp(upstream) ? proposedMcpRequest(upstream, sent) : readRequest(upstream, sent);
}
