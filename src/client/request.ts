import { Buffer } from "node:buffer";
import type { ProposedRequest } from "./types.ts";

interface PlainRequest extends Omit<ProposedRequest, "json"> {
  query: string;
  headers: Record<string, string>;
}

/** With `json` as a body, and the query as text. */
export function plainRequest({ json, body, query = "", headers, ...place }: ProposedRequest): PlainRequest {
  if (json !== undefined && body !== undefined) throw new TypeError("Give body or json, not both.");
  const sent = new Headers(headers);
  if (json !== undefined && !sent.has("content-type")) sent.set("content-type", "application/json");
  return {
    ...place,
    query: typeof query === "string" ? query : new URLSearchParams(query).toString(),
    headers: Object.fromEntries(sent),
    body: json === undefined ? body : JSON.stringify(json),
  };
}

/** As `POST /actions` takes it. */
export function encodeRequest(request: ProposedRequest): object {
  const { body, ...rest } = plainRequest(request);
  return body instanceof Uint8Array
    ? { ...rest, body_base64: Buffer.from(body).toString("base64") }
    : { ...rest, body };
}
