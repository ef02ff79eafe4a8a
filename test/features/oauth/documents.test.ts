import { Response } from "miniflare";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { SHOP_SECRET, serveShop } from "../../kernel/protocols/mcp/support/shop.ts";
import { startGateway } from "../../support/gateway.ts";
import { consoleClient } from "../../support/passkey.ts";
import { connectOfficialHost } from "./hosts.ts";
import { connectHost, engineer, hostsPolicy, REDIRECT, startFlow } from "./support.ts";

const client_id = "https://editor.example/oauth/client.json";
const DOCUMENT = { client_id, client_name: "Editor", redirect_uris: ["http://127.0.0.1/callback"] };

let gateway = null;
let shop = null;
let person = null;
let fetched = null;
let respond = null;

/** Every request of the Worker's ends here. Only those for the shop go on. */
async function outboundService(request) {
  if (request.url !== shop.url) {
    fetched.push(request.url);
    return respond();
  }
  if (request.method !== "POST") return new Response(null, { status: 405 });
  const headers = [...request.headers].filter(([name]) => /^(mcp-|accept$|content-type$)/.test(name));
  const reply = await fetch(shop.url, { method: "POST", headers, body: await request.text() });
  const kept = [...reply.headers].filter(([name]) => /^(mcp-|content-type$)/.test(name));
  return new Response(await reply.text(), { status: reply.status, headers: kept });
}

beforeAll(async () => {
  shop = await serveShop();
  gateway = await startGateway({
    policy: hostsPolicy(shop.url),
    vars: { UPSTREAM_SHOP: SHOP_SECRET },
    bindings: { outboundService },
  });
});
beforeEach(async () => {
  person = await engineer(gateway);
  fetched = [];
  respond = () => Response.json(DOCUMENT);
});
afterAll(() => gateway?.stop().then(shop.close));

test.each(["sdk 1.x", "client 2.x, negotiating"])(
  "%s connects by its metadata document, without registering",
  async (kind) => {
    const consent = async (url) => {
      const request = new URL(
        (await fetch(url, { redirect: "manual" })).headers.get("location"),
      ).search.slice(1);
      expect((await person.ui.get(`/connect?${request}`)).text).toMatch(/Published by.*editor\.example/);
      const { headers } = await person.ui.post("/connect", { request, decision: "allow" });
      await fetch(headers.refresh.replace("0; url=", ""));
    };
    const host = await connectOfficialHost(kind, `${gateway.url}/proxy/shop`, consent, {
      clientMetadataUrl: client_id,
    });
    expect([await host.lookup(), host.kept.client.client_id]).toEqual(["lookup c_1", client_id]);
  },
);

test("a host that renames itself keeps its agent", async () => {
  const { agent } = await connectHost(gateway, person, { client_id });
  respond = () => Response.json({ ...DOCUMENT, client_name: "Editor 2" });
  expect((await connectHost(gateway, person, { client_id })).agent).toBe(agent);
});

test("a document that changes while its page is open cannot send the code elsewhere", async () => {
  const { text } = await (await startFlow(gateway, person, { client_id, redirect_uri: undefined })).page();
  expect(text).toContain("a program on this computer");
  const request = /name="request" value="([^"]+)"/.exec(text)[1].replaceAll("&amp;", "&");
  const allow = () => person.ui.post("/connect", { request, decision: "allow" });
  expect((await allow()).headers.refresh).toContain("url=http://127.0.0.1/callback?code=");
  respond = () => Response.json({ ...DOCUMENT, redirect_uris: ["https://editor.example/callback"] });
  const { status, headers } = await allow();
  expect([status, headers.refresh]).toEqual([400, undefined]);
});

test("a host may give its URL as a Basic user name, escaped or not", async () => {
  const host = await connectHost(gateway, person, { client_id });
  for (const name of [client_id, encodeURIComponent(client_id)]) {
    const headers = { authorization: `Basic ${btoa(`${name}:`)}` };
    expect((await host.refresh(host.refresh_token, { client_id: undefined }, headers)).status).toBe(200);
  }
});

test.each([
  [
    "answered 302",
    () => new Response(null, { status: 302, headers: { location: "https://editor.example/b" } }),
  ],
  ["larger than", () => Response.json({ ...DOCUMENT, padding: "x".repeat(20_000) })],
  [
    "could not be fetched",
    () => new Response(new ReadableStream({ start: (body) => body.enqueue(Buffer.from("{")) })),
  ],
  ["not JSON", () => new Response("<html>")],
  ["not its own URL", () => Response.json({ ...DOCUMENT, client_id: "https://other.example/client.json" })],
  ["may not be published", () => Response.json({ ...DOCUMENT, client_secret: "s" })],
  [
    "token_endpoint_auth_method",
    () => Response.json({ ...DOCUMENT, token_endpoint_auth_method: "private_key_jwt" }),
  ],
  [
    "not one that this host has registered",
    () => Response.json({ ...DOCUMENT, redirect_uris: [`${REDIRECT}/2`] }),
  ],
])("a document is refused with the cause: %s", async (cause, reply) => {
  respond = reply;
  const { status, text } = await (await startFlow(gateway, person, { client_id })).submit();
  expect([status, fetched]).toEqual([400, [client_id]]);
  expect(text).toContain(cause);
});

test("a document's own redirect URI must be a safe one", async () => {
  const redirect_uri = "javascript:alert(1)";
  respond = () => Response.json({ ...DOCUMENT, redirect_uris: [redirect_uri] });
  expect((await (await startFlow(gateway, person, { client_id, redirect_uri })).submit()).status).toBe(400);
});

test("nothing is fetched for a stranger, over plain HTTP, or from an address or a local name", async () => {
  const stranger = { ui: consoleClient(gateway) };
  expect((await (await startFlow(gateway, stranger, { client_id })).page()).status).toBe(401);
  const { port } = new URL(shop.url);
  for (const id of [
    "http://editor.example/client.json",
    "https://editor.example/",
    "https://editor.example/a/../client.json",
    "https://user@editor.example/client.json",
    ...["127.0.0.1", "localhost", "editor.localhost", "localhost."].map(
      (host) => `https://${host}:${port}/client.json`,
    ),
  ])
    expect([id, (await (await startFlow(gateway, person, { client_id: id })).page()).status]).toEqual([
      id,
      400,
    ]);
  expect(fetched).toEqual([]);
});
