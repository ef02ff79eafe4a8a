import { randomBytes } from "node:crypto";
import { readCookie, writeCookie } from "../../../app/console/cookies.ts";
import { BASE } from "../../../app/console/paths.ts";
import { redirect, seeOther } from "../../../app/console/reply.ts";
import type { ConsoleRoute } from "../../../app/console/route.ts";
import { type OidcSettings, readForStranger, signInSettings } from "../../../app/sign-in.ts";
import type { RequestContext } from "../../../kernel/context.ts";
import type { ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { MINUTE } from "../../../kernel/model/time.ts";
import { consoleUrl } from "../../../kernel/protocols/links.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { TokenBuckets } from "../../../kernel/runtime/token-buckets.ts";
import { CALLBACK_PATH, IdentityProvider, type SignInSecrets } from "./provider.ts";

declare module "../../../kernel/model/token/ticket.ts" {
  interface Tickets {
    /** A sign-in that has gone to the provider. `settings` is their hash, and `next` is null if it did not fit. */
    oidc: SignInSecrets & { settings: string; next: string | null };
  }
}

export const OIDC_START_PATH = "/sign-in/oidc";

const FINISH_WITHIN = 15 * MINUTE;
/** A cookie holds 4,096 bytes, or 3,000 before base64, and the rest of the ticket takes 320. */
const MAX_NEXT_BYTES = 2600;

const NO_PROVIDER = refuse("not_found", "This gateway's policy names no identity provider in sign_in.oidc.");
// Not a 401, whose page ends the browser's login: any site can send a browser here.
const NOT_STARTED = refuse(
  "bad_request",
  "This sign-in was not started in this browser, is over, or took too long. Start again.",
);

const providerIn = (snapshot: ControlSnapshot): OidcSettings | undefined => signInSettings(snapshot)?.oidc;
const random = (): string => randomBytes(32).toString("base64url");
/** Each sign-in has a cookie of its own, since an editor opens a tab for each of its servers. */
const slotOf = (state: string): string => `-${state.slice(0, 8)}`;

/** Only a page of the console, so that a link to sign in leads nowhere else. */
function nextPage({ origin }: RequestContext, asked: string | null): string | null {
  const url = URL.parse(asked ?? BASE, origin);
  const isPage = url?.origin === origin && `${url.pathname}/`.startsWith(`${BASE}/`);
  const next = isPage && !url.pathname.startsWith(BASE + OIDC_START_PATH) ? url.pathname + url.search : BASE;
  return JSON.stringify(next).length <= MAX_NEXT_BYTES ? next : null;
}

async function start(
  provider: IdentityProvider,
  context: RequestContext,
  url: URL,
): Promise<Response | Refusal> {
  // The cookie must be set under the name that the provider sends the browser back to.
  const here = consoleUrl(context.origin, OIDC_START_PATH + url.search);
  if (!here.startsWith(context.origin)) return seeOther(here);
  const settings = providerIn(await context.cache.reloadForStranger());
  if (!settings) return NO_PROVIDER;
  const secrets = { state: random(), nonce: random(), verifier: random() };
  const location = await provider.authorizationUrl(context, settings, secrets);
  if (isRefusal(location)) return location;
  const started = {
    ...secrets,
    settings: hashJson(settings),
    next: nextPage(context, url.searchParams.get("next")),
    expiresAt: context.clock.now() + FINISH_WITHIN,
  };
  return seeOther(location, writeCookie(context, "oidc", started, slotOf(secrets.state)));
}

async function finish(
  provider: IdentityProvider,
  buckets: TokenBuckets,
  context: RequestContext,
  request: Request,
): Promise<Response | Refusal> {
  const answer = new URL(request.url).searchParams;
  const state = answer.get("state") ?? "";
  const started = readCookie(context, request, "oidc", slotOf(state));
  if (started?.state !== state) return NOT_STARTED;
  // A code goes only to the provider that was asked for it, whatever the policy has become.
  const settings = await readForStranger(context, (snapshot) => {
    const now = providerIn(snapshot);
    return now && hashJson(now) === started.settings ? now : undefined;
  });
  if (!settings) return NOT_STARTED;
  const account = await provider.accountOf(context, settings, started, answer);
  if (isRefusal(account)) return account;
  if (!buckets.take(account.subject, context.clock.now()))
    return refuse("rate_limited", "You are signing in too often. Wait a few seconds.");
  const opened = await askControl(context.stubs, "openProviderLogin", { account, started });
  if (isRefusal(opened)) return opened;

  const { next } = started;
  const notice =
    opened.notice ?? (next ? null : "You are signed in. Now open the link that you came by again.");
  const response = notice ? redirect(context, next ?? BASE, notice, "warn") : seeOther(next ?? BASE);
  response.headers.append("Set-Cookie", writeCookie(context, "login", opened.login));
  response.headers.append("Set-Cookie", writeCookie(context, "oidc", null, slotOf(state)));
  return response;
}

/** Nothing is stored, and Control is not asked, until the provider has vouched for someone. */
export function oidcRoutes(): ConsoleRoute[] {
  const provider = new IdentityProvider();
  const buckets = new TokenBuckets({ burst: 30, perSecond: 1 });
  return [
    {
      method: "get",
      path: OIDC_START_PATH,
      answer: (context, { request }) => start(provider, context, new URL(request.url)),
    },
    {
      method: "get",
      path: CALLBACK_PATH,
      answer: (context, { request }) => finish(provider, buckets, context, request),
    },
    {
      method: "get",
      path: `${OIDC_START_PATH}/offered`,
      answer: async (context) => Response.json(!!(await readForStranger(context, providerIn))),
    },
  ];
}
