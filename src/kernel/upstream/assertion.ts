import { boundPatterns, listed } from "../model/policy/headers.ts";
import { SECOND } from "../model/time.ts";
import {
  ASSERTION_LIFE_SECONDS,
  ASSERTION_TYPE,
  type AssertionClaims,
  forwardedHash,
} from "../model/token/assertion.ts";
import { ownIssuer, signJwt } from "../model/token/token.ts";
import type { Outbound } from "./adapter.ts";

/** Signs for a call exactly as it leaves, with these headers. */
export function assertionFor(outbound: Outbound, url: URL, sent: Record<string, string>): string {
  const { context, upstream, request, description } = outbound;
  const listedPatterns = boundPatterns(upstream.settings.headers);
  const patterns = [
    ...listedPatterns,
    ...Object.keys(request.bound).filter((name) => !listed(listedPatterns, name)),
  ];
  const headers = Object.fromEntries(Object.entries(sent).filter(([name]) => listed(patterns, name)));
  const iat = Math.floor(Date.now() / SECOND);
  const claims: AssertionClaims = {
    iss: ownIssuer(upstream.gateway),
    aud: upstream.name,
    sub: outbound.agent,
    jti: outbound.receiptId,
    iat,
    exp: iat + ASSERTION_LIFE_SECONDS,
    operations: [...new Set(description.subjects.map(({ operation }) => operation))],
    action_hash: outbound.actionHash,
    request_digest: description.digest,
    approvers: outbound.approvers,
    bound_headers: patterns,
    forwarded_hash: forwardedHash({ method: request.method, url, headers, body: request.body }),
  };
  return signJwt(context.keyring().signer, ASSERTION_TYPE, claims);
}
