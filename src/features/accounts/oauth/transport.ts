import { Buffer } from "node:buffer";
import { allowInsecureRequests, customFetch } from "oauth4webapi";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import { logFault } from "../../../kernel/runtime/log.ts";

export const OAUTH_TIMEOUT = 10 * SECOND;
/** Control reads these replies, so a large one could delay a kill. */
const MAX_REPLY_BYTES = 128 * 1024;

/** Its message holds no secret, so it may be shown. */
export class UpstreamAuthFault extends Error {
  /** The `error` of an OAuth endpoint's reply. */
  readonly code: string | undefined;

  constructor(message: string, code?: string) {
    super(message);
    this.code = code;
  }
}

export function authFaultRefusal(error: unknown): Refusal {
  if (error instanceof UpstreamAuthFault) return refuse("unavailable", error.message);
  logFault("accounts", error);
  return refuse("unavailable", "The upstream's authorization server could not be used. Try again shortly.");
}

async function readWhole(response: Response, host: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.byteLength;
    if (size > MAX_REPLY_BYTES)
      throw new UpstreamAuthFault(`${host} sent more than ${MAX_REPLY_BYTES / 1024} KiB.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Follows no redirect, and limits time and size. */
export async function boundedFetch(
  url: string,
  init: { method?: string; headers?: Record<string, string>; body?: BodyInit } = {},
): Promise<Response> {
  const { host } = new URL(url);
  try {
    const response = await fetch(url, {
      ...init,
      headers: { accept: "application/json", ...init.headers, "user-agent": "Countersign" },
      redirect: "manual",
      cache: "no-store",
      signal: AbortSignal.timeout(OAUTH_TIMEOUT),
    });
    const body = await readWhole(response, host);
    return new Response(body.byteLength > 0 ? body : null, response);
  } catch (error) {
    throw error instanceof UpstreamAuthFault ? error : new UpstreamAuthFault(`${host} did not answer.`);
  }
}

/** For oauth4webapi. Plain HTTP is left to the policy's schema and to discovery, which allow it on loopback only. */
export const BOUNDED = { [customFetch]: boundedFetch, [allowInsecureRequests]: true };

export function jsonOrNull(response: Response): Promise<unknown> {
  return response.json().catch(() => null);
}
