import type { ExecutionStatus } from "../../model/ledger/receipt.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { type Refusal, refusalStatus, refuse } from "../../model/refusal.ts";
import { visible } from "../../model/text.ts";
import { refusalError, refusalHeaders } from "./refusal-reply.ts";
import type { SentRequest } from "./request.ts";
/** How an AWS SDK expects an error to be written. */
export type AwsProtocol = "json" | "query" | "xml";

/** They belong to the agent's own signature, or to the framing of its body. */
const SIGNING_HEADERS = [
  "x-amz-date",
  "x-amz-content-sha256",
  "x-amz-security-token",
  "x-amz-user-agent",
  "x-amz-trailer",
  "x-amz-decoded-content-length",
];

export function signsForAws({ settings }: Upstream): boolean {
  return [settings.credential, ...Object.values(settings.agent_credentials)].some(
    (one) => one?.type === "aws_sigv4",
  );
}

/** Undefined for a request that no AWS SDK has signed. */
export function awsProtocolOf(headers: Headers): AwsProtocol | undefined {
  const authorization = headers.get("authorization") ?? "";
  if (!authorization.startsWith("AWS4-")) return undefined;
  if (authorization.includes("/s3/aws4_request")) return "xml";
  return /urlencoded/i.test(headers.get("content-type") ?? "") ? "query" : "json";
}

/** The content of an `aws-chunked` body, and the headers in its trailer. */
function unchunked(body: Uint8Array): { content: Uint8Array; trailer: string[] } | null {
  const bytes = Buffer.from(body.buffer, body.byteOffset, body.byteLength);
  const content = new Uint8Array(bytes.length);
  for (let [at, length] = [0, 0]; ; ) {
    const end = bytes.indexOf("\r\n", at);
    const size = Number.parseInt(
      /^([0-9a-f]{1,8})(;chunk-signature=\w{1,200})?$/i.exec(
        bytes.toString("latin1", at, Math.min(end, at + 256)),
      )?.[1] ?? "",
      16,
    );
    if (size === 0)
      return {
        content: content.slice(0, length),
        trailer: bytes
          .toString("latin1", end, end + 1024)
          .split(/\r?\n/)
          .filter(Boolean),
      };
    at = end + 2 + size + 2;
    if (Number.isNaN(size) || bytes.toString("latin1", at - 2, at) !== "\r\n") return null;
    content.set(bytes.subarray(end + 2, at - 2), length);
    length += size;
  }
}

/** Takes the agent's signature off, also from each chunk, so that a repeat is the same request and the gateway can sign it. */
export function withoutAwsSigning(sent: SentRequest): SentRequest | Refusal {
  const headers = new Headers(sent.headers);
  for (const name of SIGNING_HEADERS) headers.delete(name);
  if (!sent.headers.get("x-amz-content-sha256")?.startsWith("STREAMING-")) return { ...sent, headers };
  const read = unchunked(sent.body);
  if (
    !read ||
    read.content.length !== Number(sent.headers.get("x-amz-decoded-content-length") ?? read.content.length)
  )
    return refuse(
      "bad_request",
      "The body is not valid aws-chunked, or not as long as X-Amz-Decoded-Content-Length says.",
    );
  for (const line of read.trailer) {
    const [, name, value] = /^(x-amz-checksum-\w+): *([\w+/=]+)$/i.exec(line) ?? [];
    if (name && value) headers.set(name, value);
  }
  const encodings = (headers.get("content-encoding") ?? "")
    .split(/\s*,\s*/)
    .filter((one) => one && one !== "aws-chunked");
  if (encodings.length > 0) headers.set("content-encoding", encodings.join(", "));
  else headers.delete("content-encoding");
  return { ...sent, headers, body: read.content };
}

export function awsRefusal(refusal: Refusal, origin: string, protocol: AwsProtocol): Response {
  const { code, message } = refusalError(refusal, origin);
  // These SDKs repeat any 5xx or 429 by themselves, whatever its headers say.
  const isFinal = !refusal.retryable && code !== "unavailable";
  const status =
    isFinal && (refusalStatus(refusal) >= 500 || refusalStatus(refusal) === 429)
      ? 409
      : refusalStatus(refusal);
  const headers = { ...refusalHeaders(refusal), "X-Amzn-ErrorType": code };
  if (protocol === "json")
    return new Response(JSON.stringify({ __type: code, message }), { status, headers });
  const text = visible(message).replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
  const error = `<Error><Code>${code}</Code><Message>${text}</Message></Error>`;
  return new Response(protocol === "xml" ? error : `<ErrorResponse>${error}</ErrorResponse>`, {
    status,
    headers: { ...headers, "Content-Type": "application/xml" },
  });
}

/** S3 sends its 200 before a copy or a multipart upload has ended, and may then report an error. */
export function s3Outcome(reply: string): ExecutionStatus | null {
  if (!/^\s*(<\?xml[^>]*>\s*)?<Error>/.test(reply)) return null;
  return reply.includes("<Code>InternalError</Code>") ? "unknown" : "failed";
}
