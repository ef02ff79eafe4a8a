import type { ControlScope } from "../../../kernel/control/scope.ts";
import type { Refusal } from "../../../kernel/model/refusal.ts";
import { DAY, HOUR, SECOND } from "../../../kernel/model/time.ts";
import { accountsOf, presentUse } from "../account.ts";
import { clientInPolicy } from "../oauth/client.ts";
import { refreshUpstreamTokens, type UpstreamGrant } from "../oauth/grant.ts";
import { authFaultRefusal, UpstreamAuthFault } from "../oauth/transport.ts";
import { forgetRegistration } from "./registrations.ts";
import { sweepAccounts } from "./sweep.ts";
import { deleteSealed, getSealed, hasSealed, putSealed } from "./vault.ts";

/** Tokens that nothing has used for this long are deleted. */
export const KEEP_IDLE_TOKENS = 90 * DAY;
/** A failed refresh is not tried again for this long, so that waiting agents cannot get the client locked out. */
const PAUSE_AFTER_FAILURE = 5 * SECOND;
/** RFC 6749's word for a grant that has ended, and those of GitHub and Slack. */
const GRANT_ENDED = ["invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked"];

export interface AccountTokenRequest {
  person: string;
  grant: string;
  /** An access token that the upstream has turned down. */
  rejected: string | null;
}

export interface TokenAnswer {
  /** Null when the person must connect again. */
  token: string | Refusal | null;
  /** How long a Worker may cache this answer. */
  until: number;
}

/** By grant: the refresh that is under way, or the last one if it failed. A second could spend a rotated token twice. */
export type Refreshes = Map<string, { answer: Promise<TokenAnswer>; until: number }>;

const LAPSED: TokenAnswer = { token: null, until: Number.POSITIVE_INFINITY };

function lapse(control: ControlScope, id: string): TokenAnswer {
  deleteSealed(control, id);
  sweepAccounts(control);
  return LAPSED;
}

function handOut(control: ControlScope, id: string, grant: UpstreamGrant): TokenAnswer {
  const now = control.clock.now();
  putSealed(control, id, grant, now + KEEP_IDLE_TOKENS);
  return {
    token: grant.tokens.access,
    until: Math.min(grant.tokens.renewAt ?? Number.POSITIVE_INFINITY, now + HOUR),
  };
}

async function refresh(control: ControlScope, id: string, grant: UpstreamGrant): Promise<TokenAnswer> {
  if (grant.tokens.refresh === null) return lapse(control, id);
  try {
    const tokens = await refreshUpstreamTokens(control, grant, grant.tokens.refresh);
    // A crash before the next line loses a rotated refresh token, and the person is asked to connect again.
    return hasSealed(control, id) ? handOut(control, id, { ...grant, tokens }) : LAPSED;
  } catch (error) {
    const code = (error instanceof UpstreamAuthFault && error.code) || "";
    // An admin can mend a client of the policy, and nobody's account need end for that.
    const isForgotten = code === "invalid_client" && grant.registration !== undefined;
    if (isForgotten) forgetRegistration(control, grant);
    return isForgotten || GRANT_ENDED.includes(code)
      ? lapse(control, id)
      : { token: authFaultRefusal(error), until: control.clock.now() + PAUSE_AFTER_FAILURE };
  }
}

export async function accountToken(
  refreshes: Refreshes,
  control: ControlScope,
  { person, grant: id, rejected }: AccountTokenRequest,
): Promise<TokenAnswer> {
  const { snapshot, clock } = control;
  const earlier = refreshes.get(id);
  if (earlier && clock.now() < earlier.until) return earlier.answer;
  const account = snapshot.get(accountsOf(person)).find(({ grant }) => grant === id);
  const use = account && presentUse(snapshot, account);
  if (!use) return LAPSED;
  const grant = getSealed<UpstreamGrant>(control, id);
  if (!grant) return lapse(control, id);
  const { access, renewAt } = grant.tokens;
  if (access !== rejected && (renewAt === null || clock.now() < renewAt)) return handOut(control, id, grant);

  const client = clientInPolicy(use.credential, grant.server) ?? grant.client;
  const running = { answer: refresh(control, id, { ...grant, client }), until: Number.POSITIVE_INFINITY };
  refreshes.set(id, running);
  const answer = await running.answer.finally(() => refreshes.delete(id));
  if (answer.token !== null && typeof answer.token !== "string")
    refreshes.set(id, { ...running, until: answer.until });
  return answer;
}
