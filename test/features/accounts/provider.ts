import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

export const CLIENT_SECRET = "upstream-client_secret.0123456789";

/**
 * oidc-provider as an upstream's authorization server. Whoever `loginAs` names signs in and agrees to
 * everything. Refresh tokens rotate, and a second use of one ends its grant.
 */
export async function startProvider() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const client = {
    client_id: "gateway",
    client_secret: CLIENT_SECRET,
    grant_types: ["authorization_code", "refresh_token"],
    redirect_uris: ["http://localhost/"],
  };
  const oidc = new Provider(url, {
    clients: [client],
    scopes: ["openid", "offline_access", "issues", "admin"],
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_context, audience) => ({ scope: "issues admin", audience }),
      },
    },
    issueRefreshToken: () => true,
    expiresWithSession: () => false,
    rotateRefreshToken: true,
    ttl: {
      AccessToken: 3600,
      RefreshToken: 86_400,
      IdToken: 3600,
      Grant: 86_400,
      Session: 600,
      Interaction: 600,
    },
  });
  // The gateway's port changes with each start, so its client takes any of the gateway's callbacks.
  const { redirectUriAllowed } = oidc.Client.prototype;
  oidc.Client.prototype.redirectUriAllowed = function (uri) {
    return this.clientId === "gateway"
      ? /^http:\/\/localhost:\d+\/gate\/console\/accounts\/callback\//.test(uri)
      : redirectUriAllowed.call(this, uri);
  };

  async function interact(request, response) {
    if (!provider.loginAs) return oidc.interactionFinished(request, response, { error: "access_denied" });
    const { params } = await oidc.interactionDetails(request, response);
    const grant = new oidc.Grant({ accountId: provider.loginAs, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, params.scope);
    const result = { login: { accountId: provider.loginAs }, consent: { grantId: await grant.save() } };
    await oidc.interactionFinished(request, response, result);
  }

  const handle = oidc.callback();
  server.on("request", async (request, response) => {
    if (request.url.startsWith("/interaction/")) return interact(request, response);
    if (request.url.split("?")[0] === "/token" && (await provider.beforeToken?.(response))) return;
    if (request.url === "/reg" && provider.refusesScope) {
      const metadata = await text(request);
      if (JSON.parse(metadata).scope) return response.writeHead(403).end('{"error":"insufficient_scope"}');
      request.body = metadata;
    }
    handle(request, response);
  });
  oidc.on("grant.success", ({ oidc: { params }, body }) => provider.issued.push({ params, body }));
  oidc.on("registration_create.success", (_context, made) => provider.registered.push(made.metadata()));

  const provider = {
    url,
    loginAs: null,
    /** Answers a token request itself by returning true. */
    beforeToken: null,
    /** Turns down a registration that names a scope, as Keycloak does for `openid`. */
    refusesScope: false,
    issued: [],
    registered: [],
    refreshes: () => provider.issued.filter(({ params }) => params.grant_type === "refresh_token").length,
    /** The record of a live access token. */
    async check(authorization = "") {
      const token = await oidc.AccessToken.find(authorization.replace("Bearer ", ""));
      return token && (await oidc.Grant.find(token.grantId)) ? token : undefined;
    },
    /** Ends a login's access tokens, and with `grants` its refresh tokens too. */
    async revoke(login, { grants = true } = {}) {
      for (const { body } of provider.issued) {
        const token = await oidc.AccessToken.find(body.access_token);
        if (token?.accountId !== login) continue;
        await token.destroy();
        if (grants) await (await oidc.Grant.find(token.grantId))?.destroy();
      }
    },
    close: () => server.close().closeAllConnections(),
  };
  return provider;
}
