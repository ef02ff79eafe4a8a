import {
  AuthorizationResponseError,
  calculatePKCECodeChallenge,
  generateRandomCodeVerifier,
  generateRandomState,
  skipStateCheck,
  validateAuthResponse,
} from "oauth4webapi";
import { acknowledged, type Changed, makeChange } from "../../../kernel/control/change.ts";
import type { Actor, ControlScope } from "../../../kernel/control/scope.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { MINUTE } from "../../../kernel/model/time.ts";
import { type ConsentRequest, checkConsent } from "../account.ts";
import { accountRedirectUri } from "../links.ts";
import { scopeList } from "../oauth/challenge.ts";
import type { Authority } from "../oauth/discovery.ts";
import { holderOfTokens, redeemUpstreamCode, type TokenSource } from "../oauth/grant.ts";
import { authFaultRefusal } from "../oauth/transport.ts";
import { connectAccount } from "./changes.ts";
import { pinIssuer, tokenSourceFor } from "./registrations.ts";
import { deleteSealed, getSealed, putSealed, trimSealed } from "./vault.ts";

const FINISH_WITHIN = 15 * MINUTE;
const MAX_OPEN_FLOWS = 10;

/** A person who is away at the upstream's authorization server. */
interface Flow extends Pick<Authority, "knowsIssuer" | "scope"> {
  consent: ConsentRequest;
  source: TokenSource;
  redirectUri: string;
  verifier: string;
}

/** Under the person's name, so that nobody else can finish it. */
const flowsOf = (person: string): string => `flow ${person} `;

export interface AccountFlowStart {
  person: string;
  consent: Required<ConsentRequest>;
  authority: Authority;
  origin: string;
}

/** Gives the address at which the person authorizes the gateway. */
export async function beginAccountFlow(
  control: ControlScope,
  { person, consent, authority, origin }: AccountFlowStart,
): Promise<string | Refusal> {
  const use = checkConsent(control.snapshot, person, consent);
  if (isRefusal(use)) return use;
  const source = await tokenSourceFor(control, use, authority, origin).catch(authFaultRefusal);
  if (isRefusal(source)) return source;
  const { scope, knowsIssuer, resource, server } = authority;
  const [state, verifier] = [generateRandomState(), generateRandomCodeVerifier()];
  const redirectUri = accountRedirectUri(origin, consent.upstream);
  const flow: Flow = { consent, source, scope, knowsIssuer, redirectUri, verifier };
  control.commit(() => {
    putSealed(control, flowsOf(person) + hashJson(state), flow, control.clock.now() + FINISH_WITHIN);
    trimSealed(control, flowsOf(person), MAX_OPEN_FLOWS);
  });

  const url = new URL(server.authorization_endpoint);
  const parameters = {
    response_type: "code",
    client_id: source.client.client_id,
    redirect_uri: redirectUri,
    state,
    code_challenge: await calculatePKCECodeChallenge(verifier),
    code_challenge_method: "S256",
    scope,
    resource,
    // OpenID Connect ignores offline_access without it.
    prompt: scopeList(scope).includes("offline_access") && !url.searchParams.has("prompt") && "consent",
  };
  for (const [name, value] of Object.entries(parameters)) if (value) url.searchParams.set(name, value);
  return url.href;
}

function readAnswer({ source, knowsIssuer }: Flow, query: URLSearchParams): URLSearchParams | Refusal {
  const { server, client } = source;
  const { host } = new URL(server.authorization_endpoint);
  if (!knowsIssuer) query.delete("iss");
  try {
    const answer = validateAuthResponse(server, { client_id: client.client_id }, query, skipStateCheck);
    if (answer.getAll("code").length === 1 && answer.get("code")) return answer;
  } catch (error) {
    if (error instanceof AuthorizationResponseError)
      return refuse("forbidden", `${host} answered ${quoted(error.error)}. Nothing was connected.`);
  }
  return refuse("bad_request", `This is not a valid answer from ${host}. Nothing was connected.`);
}

export interface AccountFlowEnd {
  actor: Actor;
  input: { upstream: string; query: string };
}

export async function finishAccountFlow(
  control: ControlScope,
  { actor, input }: AccountFlowEnd,
): Promise<Changed<ConsentRequest> | Refusal> {
  const query = new URLSearchParams(input.query);
  const slot = flowsOf(actor.id) + hashJson(query.get("state"));
  const flow = getSealed<Flow>(control, slot);
  if (flow?.consent.upstream !== input.upstream)
    return refuse(
      "bad_request",
      "This answer has been used, has expired, or is for someone else. Nothing was changed. Open the connect link again.",
    );
  deleteSealed(control, slot);
  const { consent, source, redirectUri, verifier } = flow;
  const answer = readAnswer(flow, query);
  if (isRefusal(answer)) return answer;
  const use = checkConsent(control.snapshot, actor.id, consent);
  if (isRefusal(use)) return use;

  const redeemed = await redeemUpstreamCode(control, source, { answer, redirectUri, verifier }).catch(
    authFaultRefusal,
  );
  if (isRefusal(redeemed)) return redeemed;
  pinIssuer(control, use, source);
  const holder = await holderOfTokens(control, source, redeemed, use.credential.userinfo_url).catch(
    authFaultRefusal,
  );
  if (isRefusal(holder)) return holder;
  const grant = { ...source, tokens: redeemed.tokens };
  const connection = { consent, grant, holder, scope: redeemed.scope || flow.scope };
  return acknowledged(control, () => makeChange(control, connectAccount, { actor, input: connection }));
}
