import { hashBytes, hashJson } from "../hash.ts";

export const ASSERTION_HEADER = "countersign-assertion";
export const ASSERTION_TYPE = "countersign-assertion+jwt";
export const ASSERTION_LIFE_SECONDS = 60;

/** What the gateway vouches for on a call that it forwards. */
export interface AssertionClaims {
  /** `countersign:<gateway>`. */
  iss: string;
  /** The upstream's name in the policy. */
  aud: string;
  /** The agent. */
  sub: string;
  /** The id of the call's receipt. */
  jti: string;
  iat: number;
  exp: number;
  operations: string[];
  action_hash: string;
  request_digest: string;
  approvers: string[];
  /** Patterns for the headers that `forwarded_hash` covers, so that adding one shows too. */
  bound_headers: string[];
  forwarded_hash: string;
}

export interface Forwarded {
  method: string;
  url: URL;
  /** The bound ones, by lower-case name. */
  headers: Record<string, string>;
  body: Uint8Array;
}

/** Unlike the request digest, a service can work this out from what it receives and nothing else. */
export function forwardedHash({ method, url, headers, body }: Forwarded): string {
  return hashJson({ body: hashBytes(body), headers, method, target: url.pathname + url.search });
}
