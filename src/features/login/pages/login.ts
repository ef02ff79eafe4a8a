import { readCookie } from "../../../app/console/cookies.ts";
import { signInSettings } from "../../../app/sign-in.ts";
import { asCaller, type CallerContext, confirmEpoch, type RequestContext } from "../../../kernel/context.ts";
import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import { type Credentials, inactivity } from "../../../kernel/identify.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { issuerOf } from "../oidc/claims.ts";
import { ACCESS_HEADER, accessCredentials, type KeySets } from "./access.ts";

const SIGNED_OUT = refuse("unknown_caller", "");
const LOGIN_ENDED = refuse("unknown_caller", "Your login has ended.");

function cookieCredentials({ person, passkey, issuer, epoch }: Ticket<"login">): Credentials {
  return {
    epoch,
    identify(snapshot) {
      const caller = snapshot.principals.get(person);
      const oidc = signInSettings(snapshot)?.oidc;
      const stands = issuer
        ? oidc && issuerOf(oidc) === issuer
        : snapshot.get(passkeysOf(person)).some(({ id }) => id === passkey);
      return caller && stands ? { caller, key: null } : LOGIN_ENDED;
    },
  };
}

/**
 * Does the work as the active person whom the cookie or Cloudflare Access names, under a confirmed epoch.
 * A made-up cookie ends here, before it can reach a Durable Object.
 */
export async function asPerson<Result>(
  keySets: KeySets,
  requestContext: RequestContext,
  request: Request,
  work: (context: CallerContext) => Promise<Result>,
): Promise<Result | Refusal> {
  const ticket = readCookie(requestContext, request, "login");
  const jwt = request.headers.get(ACCESS_HEADER);
  const credentials = ticket
    ? cookieCredentials(ticket)
    : jwt
      ? await accessCredentials(requestContext, keySets, jwt)
      : SIGNED_OUT;
  if (isRefusal(credentials)) return credentials;
  return asCaller(requestContext, credentials, async (context) => {
    const [isOpen] = await Promise.all([
      !ticket || askControl(context.stubs, "isLoginOpen", ticket),
      confirmEpoch(context),
    ]);
    if (!isOpen) return LOGIN_ENDED;
    // A login's epoch does not cover a later passkey, nor Access's the person, and a shard must know both.
    const current = { ...context, credentials: { ...credentials, epoch: context.snapshot.epoch } };
    return inactivity(current, current.clock.now()) ?? work(current);
  });
}
