import { decodeProtectedHeader, errors, jwtVerify } from "jose";
import { listed } from "../kernel/model/policy/headers.ts";
import { CLOCK_LEEWAY, SECOND } from "../kernel/model/time.ts";
import {
  ASSERTION_HEADER,
  ASSERTION_LIFE_SECONDS,
  ASSERTION_TYPE,
  type AssertionClaims,
  forwardedHash,
} from "../kernel/model/token/assertion.ts";
import { gatewayKeys, type KeySource } from "./gateway-keys.ts";

export interface VerifierOptions {
  /** The policy's `gateway`. */
  gateway: string;
  /** This service's name under the policy's `upstreams`. */
  upstream: string;
  jwks: KeySource;
  /**
   * Records an assertion's id until the given time, and says whether it was new. The default
   * remembers in memory, so a service with several instances needs a shared one.
   */
  spend?(id: string, until: Date): boolean | Promise<boolean>;
}

/** What the gateway vouches for. */
export interface Assertion {
  agent: string;
  operations: string[];
  /** Empty when the policy allowed the call by itself. */
  approvers: string[];
  actionHash: string;
  requestDigest: string;
  receiptId: string;
}

export type AssertionFault =
  "assertion_missing" | "assertion_invalid" | "request_changed" | "assertion_replayed";

export class AssertionError extends Error {
  override readonly name = "AssertionError";
  readonly code: AssertionFault;

  constructor(code: AssertionFault, message: string) {
    super(message);
    this.code = code;
  }
}

function spendInMemory(): (id: string, until: Date) => boolean {
  const spent = new Map<string, number>();
  return (id, until) => {
    for (const [oldest, end] of spent) {
      if (end > Date.now()) break;
      spent.delete(oldest);
    }
    if (spent.has(id)) return false;
    spent.set(id, until.getTime());
    return true;
  };
}

function keyIdOf(token: string): unknown {
  try {
    return decodeProtectedHeader(token).kid;
  } catch {
    throw new AssertionError("assertion_invalid", "The assertion is not a JWT.");
  }
}

/**
 * Gives the function that checks a request. It throws an `AssertionError` for one that did not come
 * through the gateway as it is. It reads a copy of the body, or takes the bytes if they have been read.
 */
export function createVerifier(
  options: VerifierOptions,
): (request: Request, body?: Uint8Array) => Promise<Assertion> {
  const { gateway, upstream, spend = spendInMemory() } = options;
  // Left out, either would turn a check off.
  if (!gateway || !upstream)
    throw new TypeError("A verifier needs the names of its gateway and its upstream.");
  const keyFor = gatewayKeys(options.jwks);

  async function claimsOf(token: string): Promise<AssertionClaims> {
    const key = await keyFor(keyIdOf(token));
    if (!key)
      throw new AssertionError("assertion_invalid", "The assertion's key is not one that the gateway uses.");
    const { payload } = await jwtVerify<AssertionClaims>(token, key, {
      algorithms: ["Ed25519"],
      typ: ASSERTION_TYPE,
      issuer: `countersign:${gateway}`,
      audience: upstream,
      maxTokenAge: ASSERTION_LIFE_SECONDS,
      clockTolerance: CLOCK_LEEWAY / SECOND,
    }).catch((error) => {
      if (!(error instanceof errors.JOSEError)) throw error;
      throw new AssertionError("assertion_invalid", `The assertion was not accepted: ${error.message}.`);
    });
    return payload;
  }

  return async (request, given) => {
    const token = request.headers.get(ASSERTION_HEADER);
    if (!token)
      throw new AssertionError("assertion_missing", "This service takes calls only through its gateway.");
    const claims = await claimsOf(token);
    const headers = Object.fromEntries(
      [...request.headers].filter(([name]) => listed(claims.bound_headers, name)),
    );
    const body = given ?? new Uint8Array(await request.clone().arrayBuffer());
    if (
      forwardedHash({ method: request.method, url: new URL(request.url), headers, body }) !==
      claims.forwarded_hash
    )
      throw new AssertionError("request_changed", "This is not the request that the gateway forwarded.");
    // A body can be sent slowly, until the record of an earlier use has gone.
    const until = claims.exp * SECOND + CLOCK_LEEWAY;
    if (Date.now() >= until) throw new AssertionError("assertion_invalid", "The assertion has expired.");
    if (!(await spend(claims.jti, new Date(until))))
      throw new AssertionError("assertion_replayed", "The assertion has been used already.");
    return {
      agent: claims.sub,
      operations: claims.operations,
      approvers: claims.approvers,
      actionHash: claims.action_hash,
      requestDigest: claims.request_digest,
      receiptId: claims.jti,
    };
  };
}
