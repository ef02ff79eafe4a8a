import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { consoleClient, consoleOrigin } from "./passkey.ts";

export const IDP_SECRET = "idp-secret_with+odd/characters=";

const LOGIN_FORM = `<!doctype html><title>Company</title>
<form method="post"><label>Account <input name="account"></label><button>Continue</button></form>`;

/**
 * `oidc-provider` as a company's identity provider. `account(claims)` adds someone, whose claims a test may
 * change later. `alter(context)` may change each answer, and `asked` lists the paths that were requested.
 */
export async function startIdentityProvider(gateway, { client, ...configuration } = {}) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const accounts = new Map();
  const idp = {
    issuer,
    privateKey,
    asked: [],
    alter: null,
    account(claims) {
      const account = { sub: randomUUID(), ...claims };
      accounts.set(account.sub, account);
      return account;
    },
    close: () => server.close().closeAllConnections(),
  };
  const redirect_uris = [`${consoleOrigin(gateway)}/gate/console/sign-in/oidc/callback`];
  const provider = new Provider(issuer, {
    clients: [{ client_id: "countersign", client_secret: IDP_SECRET, redirect_uris, ...client }],
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: [randomUUID()] },
    claims: {
      email: ["email", "email_verified"],
      profile: ["preferred_username", "realm"],
      groups: ["groups"],
    },
    features: { devInteractions: { enabled: false } },
    // An ID token outlasts what tests add to the gateway's clock.
    ttl: { AccessToken: 600, Grant: 600, IdToken: 86_400, Interaction: 600, Session: 600 },
    findAccount: (_, accountId) => ({ accountId, claims: () => accounts.get(accountId) }),
    ...configuration,
  });
  provider.use(async (context, next) => {
    idp.asked.push(context.path);
    await next();
    await idp.alter?.(context);
  });

  async function interact(request, response) {
    const accountId = new URLSearchParams(await text(request)).get("account");
    if (!accountId) return response.setHeader("content-type", "text/html").end(LOGIN_FORM);
    if (!accounts.has(accountId))
      return provider.interactionFinished(request, response, { error: "access_denied" });
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  }
  const serve = provider.callback();
  server.on("request", (request, response) =>
    (request.url.startsWith("/interaction/") ? interact : serve)(request, response),
  );
  return idp;
}

const keptCookies = (lines = []) =>
  lines.map((line) => line.split(";")[0]).filter((one) => !one.endsWith("="));

/** Goes to the provider and signs in there. `finish` then takes its answer to the gateway, as a browser would. */
export async function startSignIn(gateway, account, next) {
  const started = await consoleClient(gateway).get(`/sign-in/oidc?${new URLSearchParams(next && { next })}`);
  if (started.status !== 303) throw new Error(`The sign-in answered ${started.status}: ${started.text}`);
  let url = new URL(started.headers.location);
  const jar = new Map();
  while (url.origin !== consoleOrigin(gateway)) {
    const form = url.pathname.startsWith("/interaction/") && {
      method: "POST",
      body: `account=${account.sub}`,
    };
    const reply = await fetch(url, {
      ...form,
      headers: { cookie: [...jar.values()].join("; ") },
      redirect: "manual",
    });
    if (!reply.headers.has("location")) throw new Error(`The provider answered ${await reply.text()}`);
    for (const cookie of keptCookies(reply.headers.getSetCookie())) jar.set(cookie.split("=")[0], cookie);
    url = new URL(reply.headers.get("location"), url);
  }
  const [cookie] = keptCookies(started.headers["set-cookie"]);
  return {
    cookie,
    asked: new URL(started.headers.location).searchParams,
    answer: url.searchParams,
    /** Gives the gateway's reply, with `ui` if it signed the browser in. */
    async finish(sent = cookie) {
      const reply = await consoleClient(gateway, { cookie: sent }).get(`/sign-in/oidc/callback${url.search}`);
      const kept = keptCookies(reply.headers["set-cookie"]);
      const ui = kept.length > 0 ? consoleClient(gateway, { cookie: kept.join("; ") }) : undefined;
      return Object.assign(reply, { ui });
    },
  };
}

export const signInThrough = async (gateway, account, next) =>
  (await startSignIn(gateway, account, next)).finish();
