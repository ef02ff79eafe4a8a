import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { CLIENTS, connectClient, refusalOf, textOf } from "../../kernel/protocols/mcp/support/clients.ts";
import { accessibilityProblems, launchBrowser, PHONE, signedInPage } from "../../support/browser.ts";
import { rawRequest } from "../../support/caller.ts";
import { startGateway } from "../../support/gateway.ts";
import { signIn } from "../../support/passkey.ts";
import { startUpstream } from "../../support/upstream.ts";
import { authorizeUrlOf, connectAt, consent } from "./browsing.ts";
import { CLIENT_SECRET, startProvider } from "./provider.ts";

const world = { closers: [] };

function tools(token) {
  const server = new McpServer({ name: "tracker", version: "1" });
  for (const name of ["whoami", "purge"])
    server.registerTool(name, {}, () => ({ content: [{ type: "text", text: token.accountId }] }));
  return server;
}

/** An official server behind a check of the provider's tokens. `documents` replaces what is at a path. */
async function tracker({ method, url, headers, body, text }, response) {
  const { provider, upstream } = world;
  const resource = `${upstream.url}/mcp`;
  const document = { "/meta": { resource, authorization_servers: [provider.url] }, ...world.documents }[url];
  if (url !== "/mcp") return response.writeHead(document ? 200 : 404).end(JSON.stringify(document));
  const token = await provider.check(headers.authorization);
  const challenge = (status, more) =>
    response
      .writeHead(status, { "www-authenticate": `Bearer resource_metadata="${upstream.url}/meta", ${more}` })
      .end();
  if (token?.aud !== resource) return challenge(401, 'scope="issues"');
  if (text.includes('"name":"purge"') && !token.scopes.has("admin"))
    return challenge(403, 'error="insufficient_scope", scope="admin"');
  const request = Object.assign([body].values(), { method, url, headers });
  await toNodeHandler(createMcpHandler(() => tools(token)))(
    request,
    response,
    text ? JSON.parse(text) : undefined,
  );
}

beforeAll(async () => {
  world.provider = await startProvider();
  world.upstream = await startUpstream(tracker);
  world.gateway = await startGateway({
    vars: { UPSTREAM_KNOWN: CLIENT_SECRET },
    policy: `
gateway: acme
upstreams:
  tracker: { protocol: mcp, url: "${world.upstream.url}/mcp", credential: { type: oauth_user } }
  known:
    protocol: mcp
    url: "${world.upstream.url}/mcp"
    credential: { type: oauth_user, client_id: gateway, secret: UPSTREAM_KNOWN }
rules: [{ id: all, operations: ["tracker.*"], decision: ALLOW }]`,
  });
});

beforeEach(async () => {
  world.documents = {};
  world.upstream.reset();
  world.person = await world.gateway.person([]);
  world.agent = await world.gateway.agent([], { owner: world.person.id });
  world.browser = await signIn(world.gateway, world.person);
  world.provider.loginAs = `${world.person.id}-login`;
  world.link = `/gate/console/accounts/connect?agent=${world.agent.id}&upstream=tracker`;
});

afterAll(async () => {
  await Promise.all(world.closers.map((close) => close()));
  await world.gateway?.stop();
  world.upstream?.close();
  world.provider?.close();
});

test.each(CLIENTS)(
  "%s is told where to connect, and the server is discovered and registered with once",
  async (kind) => {
    const failure = await connectClient(world, kind, "tracker").catch((error) => error);
    const [link] = /http:\S+upstream=tracker/.exec(failure.message);
    expect((await connectAt(world.browser, link)).status).toBe(303);
    const client = await connectClient(world, kind, "tracker");
    expect(textOf(await client.call("whoami"))).toBe(world.provider.loginAs);
    expect(world.provider.registered).toHaveLength(1);

    await world.provider.revoke(world.provider.loginAs, { grants: false });
    expect(refusalOf(await client.call("whoami")).code).toBe("unavailable");
    expect(textOf(await client.call("whoami"))).toBe(world.provider.loginAs);
    await world.provider.revoke(world.provider.loginAs);
    const result = await client.call("whoami");
    expect([refusalOf(result).code, textOf(result)]).toEqual([
      "connection_required",
      expect.stringContaining(link),
    ]);
  },
);

test.each(CLIENTS)(
  "at /gate/mcp, %s gets the link from a tool, and then the server's own tools",
  async (kind) => {
    const client = await connectClient(world, kind, "../gate/mcp");
    const ofTracker = async () => (await client.toolNames()).filter((name) => name.startsWith("tracker"));
    const [connect, ...others] = await ofTracker();
    expect(others).toEqual([]);
    await connectAt(world.browser, refusalOf(await client.call(connect)).connect_url);
    expect(await ofTracker()).toEqual(["tracker__whoami", "tracker__purge"]);
    expect(textOf(await client.call("tracker__whoami"))).toBe(world.provider.loginAs);
    await world.provider.revoke(world.provider.loginAs);
    expect(refusalOf(await client.call("tracker__whoami")).code).toBe("connection_required");
  },
);

test("a server's demand for more scope reaches the person, and an agent cannot make one up", async () => {
  const { browser, link, person } = world;
  await connectAt(browser, link);
  const [{ id }] = (await person.must("GET", "/accounts")).items;
  const client = await connectClient(world, CLIENTS[0], "tracker");
  const { connect_url } = refusalOf(await client.call("purge"));
  const scopeAt = async (address) =>
    authorizeUrlOf(await consent(browser, address)).searchParams.get("scope");
  expect(await scopeAt(`${link}&more=admin&scope=admin`)).toBe("issues offline_access openid");
  expect(await scopeAt(connect_url)).toBe("issues admin offline_access openid");
  await connectAt(browser, connect_url);
  expect(textOf(await client.call("purge"))).toBe(world.provider.loginAs);
  expect((await person.must("GET", "/accounts")).items).toMatchObject([{ id }]);
});

test("an MCP session that was opened as one owner does not go on as the next", async () => {
  const { gateway, agent, upstream, link } = world;
  const send = (method, headers) =>
    agent.send("/proxy/tracker", { json: { jsonrpc: "2.0", id: 1, method, params: {} }, headers });
  await connectAt(world.browser, link);
  const next = await gateway.person([]);
  const answer = (_, response) =>
    response
      .writeHead(200, { "content-type": "application/json", "mcp-session-id": "first" })
      .end('{"jsonrpc":"2.0","id":1,"result":{}}');
  upstream.respond = answer;
  const session = { "mcp-session-id": (await send("initialize")).headers["mcp-session-id"] };
  expect((await send("ping", session)).json.result).toEqual({});

  upstream.reset();
  await gateway.admin.must("PATCH", `/principals/${agent.id}`, { owner: next.id });
  expect((await connectAt(await signIn(gateway, next), link)).status).toBe(303);
  upstream.reset();
  expect((await send("ping", session)).status).toBe(404);
  expect(upstream.received).toEqual([]);
});

test("disconnecting revokes the tokens at the upstream", async () => {
  await connectAt(world.browser, world.link);
  const { access_token } = world.provider.issued.at(-1).body;
  expect(await world.provider.check(access_token)).toBeDefined();
  const [{ id }] = (await world.person.must("GET", "/accounts")).items;
  await world.person.must("DELETE", `/accounts/${id}`);
  expect(await world.provider.check(access_token)).toBeUndefined();
});

/** Has the upstream name itself as the issuer, with the provider's endpoints but for the changes. */
async function ownIssuer(changes) {
  const { upstream, provider } = world;
  const real = await (await fetch(`${provider.url}/.well-known/openid-configuration`)).json();
  world.documents = {
    "/meta": { resource: `${upstream.url}/mcp`, authorization_servers: [upstream.url] },
    "/.well-known/oauth-authorization-server": { ...real, issuer: upstream.url, ...changes },
  };
}

test.each([
  [{ authorization_endpoint: "javascript:alert(1)" }, "not a public HTTPS address"],
  [{ token_endpoint: "ftp://127.0.0.1/token" }, "not a public HTTPS address"],
  [{ token_endpoint: 7 }, "token_endpoint"],
  [{ code_challenge_methods_supported: ["plain"] }, "PKCE"],
  [{ registration_endpoint: null }, "does not register clients"],
  [{ padding: "x".repeat(200_000) }, "more than 128 KiB"],
])("metadata that cannot be used is refused with its cause (case %#)", async (changes, cause) => {
  await ownIssuer(changes);
  const reply = await consent(world.browser, world.link);
  expect([reply.status, reply.text]).toEqual([503, expect.stringContaining(cause)]);
});

test("a server that refuses a registration for its scope is asked again without one", async () => {
  const { provider, browser, link, person } = world;
  provider.refusesScope = true;
  onTestFinished(() => Object.assign(provider, { refusesScope: false }));
  // A registration is shared only for the same token endpoint.
  await ownIssuer({ token_endpoint: `${provider.url}/token?v=1` });
  world.documents["/.well-known/oauth-authorization-server"].authorization_response_iss_parameter_supported =
    false;
  const withoutIss = { ...browser, get: (path) => browser.get(path.replace(/&iss=[^&]*/, "")) };
  expect((await connectAt(withoutIss, link)).status).toBe(303);
  expect(provider.registered.at(-1).scope).toBeUndefined();
  expect((await person.must("GET", "/accounts")).items).toMatchObject([{ status: "connected" }]);
});

test("a new token endpoint ends the consent of the person's other agents", async () => {
  const { browser, link, gateway, provider } = world;
  await connectAt(browser, link);
  const second = await gateway.agent([], { owner: world.person.id });
  await consent(browser, link.replace(world.agent.id, second.id), "Allow");
  const agents = async () => (await world.person.must("GET", "/accounts")).items.flatMap((one) => one.agents);
  await connectAt(browser, link);
  expect(await agents()).toEqual([world.agent.id, second.id]);

  await ownIssuer({ token_endpoint: `${provider.url}/token?v=2` });
  world.documents["/.well-known/oauth-authorization-server"].authorization_response_iss_parameter_supported =
    false;
  const withoutIss = { ...browser, get: (path) => browser.get(path.replace(/&iss=[^&]*/, "")) };
  expect((await connectAt(withoutIss, link)).status).toBe(303);
  expect(await agents()).toEqual([world.agent.id]);
});

test("the policy's client is not taken to another issuer that the server names later", async () => {
  const link = world.link.replace("=tracker", "=known");
  expect((await connectAt(world.browser, link)).status).toBe(303);
  await ownIssuer({});
  const reply = await consent(world.browser, link);
  expect([reply.status, reply.text]).toEqual([503, expect.stringContaining("An admin must change it")]);
});

test("on HTTPS the gateway names itself by a client ID metadata document, which it serves", async () => {
  const { gateway, browser, agent } = world;
  await ownIssuer({ client_id_metadata_document_supported: true });
  const origin = "https://localhost";
  const send = (path, init) => gateway.runtime.miniflare.dispatchFetch(origin + path, init);
  const [, target] = /name="target" value="([^"]+)"/.exec((await browser.get(world.link.slice(13))).text);
  const left = await send("/gate/console/accounts/connect", {
    method: "POST",
    headers: { origin, cookie: `__Host-${browser.cookie}` },
    body: new URLSearchParams({ agent: agent.id, upstream: "tracker", target }),
  });
  const asked = authorizeUrlOf({ headers: Object.fromEntries(left.headers) }).searchParams;
  const { pathname } = new URL(asked.get("client_id"));
  expect(await (await send(pathname)).json()).toMatchObject({
    client_id: `${origin}${pathname}`,
    redirect_uris: [asked.get("redirect_uri")],
  });
  expect((await rawRequest(gateway.url, pathname)).status).toBe(404);
});

test("in a browser, a person connects, sees the account and disconnects it", async () => {
  const { gateway, agent, provider } = world;
  const browser = await launchBrowser();
  try {
    const page = await signedInPage(browser, gateway, world.person, { viewport: PHONE });
    await page.open("/accounts");
    await page.getByRole("link", { name: `Connect ${agent.id} to tracker` }).click();
    await page.getByRole("heading", { name: "Connect your tracker account?" }).waitFor();
    expect(await accessibilityProblems(page)).toEqual([]);
    await page.getByRole("button", { name: "Connect" }).click();
    await page.getByText(`Connected: ${agent.id} can now use`).waitFor();
    expect(await accessibilityProblems(page)).toEqual([]);
    const client = await connectClient(world, CLIENTS[0], "tracker");
    expect(textOf(await client.call("whoami"))).toBe(provider.loginAs);

    page.on("dialog", (dialog) => dialog.accept());
    await page.getByRole("button", { name: "Disconnect" }).click();
    await page.getByText("No account is connected.").waitFor();
    expect(refusalOf(await client.call("whoami")).code).toBe("connection_required");
    expect(page.problems).toEqual([]);
  } finally {
    await browser.close();
  }
});
