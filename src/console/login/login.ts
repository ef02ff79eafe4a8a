import { isRefusal, type Refusal, refuse } from "../../core/refusal.ts";
import type { Ticket } from "../../core/token/ticket.ts";
import { type Credentials, inactivity } from "../../gate/identify.ts";
import { type Arrival, confirmEpoch, type Visit, visiting } from "../../gate/visit.ts";
import { passkeysOf } from "../../state/control/login/passkeys.ts";
import { askControl } from "../../state/links.ts";
import { readCookie } from "../cookies.ts";
import { ACCESS_HEADER, accessCredentials } from "./access.ts";

const SIGNED_OUT = refuse("unknown_caller", "");
const LOGIN_ENDED = refuse("unknown_caller", "Your login has ended.");

function cookieCredentials({ person, passkey, epoch }: Ticket<"login">): Credentials {
  return {
    epoch,
    identify(directory) {
      const caller = directory.principals.get(person);
      const isEnrolled = directory.get(passkeysOf(person)).some(({ id }) => id === passkey);
      return caller && isEnrolled ? { caller, key: null } : LOGIN_ENDED;
    },
  };
}

/**
 * Does the work as the active person whom the cookie or Cloudflare Access names, under a confirmed epoch.
 * A made-up cookie ends here, before it can reach a Durable Object.
 */
export async function signedIn<Result>(
  arrival: Arrival,
  request: Request,
  work: (visit: Visit) => Promise<Result>,
): Promise<Result | Refusal> {
  const ticket = readCookie(arrival, request, "login");
  const jwt = request.headers.get(ACCESS_HEADER);
  const credentials = ticket
    ? cookieCredentials(ticket)
    : jwt
      ? await accessCredentials(arrival, jwt)
      : SIGNED_OUT;
  if (isRefusal(credentials)) return credentials;
  return visiting(arrival, credentials, async (visit) => {
    const [isOpen] = await Promise.all([
      !ticket || askControl(visit.links, "isLoginOpen", ticket),
      confirmEpoch(visit),
    ]);
    return isOpen ? (inactivity(visit, visit.clock.now()) ?? work(visit)) : LOGIN_ENDED;
  });
}
