import { describe, expect, test } from "vitest";
import { useShop } from "../../kernel/protocols/mcp/support/shop.ts";
import { rawRequest } from "../../support/caller.ts";
import { consoleOrigin } from "../../support/passkey.ts";
import {
  callTool,
  connectHost,
  engineer,
  errorOf,
  hostsPolicy,
  outcomeOf,
  postForm,
  REDIRECT,
  register,
  startFlow,
} from "./support.ts";

const world = useShop((url) =>
  hostsPolicy(url).replace("upstreams:\n", `upstreams:\n  pay: { url: "${url}" }\n`),
);
const get = (path, headers) => rawRequest(world.gateway.url, path, { headers });
const altered = (token) => token.replace(/.(?=.{5}$)/, (one) => (one === "A" ? "B" : "A"));

describe("discovery", () => {
  test.each(["/proxy/shop", "/proxy/shop/mcp"])(
    "a call to %s with no key leads to the gateway's own metadata",
    async (path) => {
      const { url } = world.gateway;
      const { status, headers } = await callTool(world.gateway, null, { path });
      const metadata = `/.well-known/oauth-protected-resource${path}`;
      expect([status, headers["www-authenticate"]]).toEqual([
        401,
        `Bearer resource_metadata="${url}${metadata}"`,
      ]);
      expect((await get(metadata)).json).toMatchObject({
        resource: url + path,
        authorization_servers: [url],
      });
      const server = await get("/.well-known/oauth-authorization-server", { origin: "https://host.example" });
      expect(server.json).toMatchObject({ issuer: url, code_challenge_methods_supported: ["S256"] });
      expect(server.headers["access-control-allow-origin"]).toBe("*");
    },
  );

  test("only MCP endpoints are offered", async () => {
    const statusOf = async (path) => (await get(`/.well-known/oauth-protected-resource${path}`)).status;
    const paths = ["", "/gate/mcp", "/proxy/pay", "/proxy/none", "/gate/v1/kills"];
    expect(await Promise.all(paths.map(statusOf))).toEqual([200, 200, 404, 404, 404]);
    expect((await get("/proxy/pay")).headers["www-authenticate"]).not.toContain("resource_metadata");
  });
});

describe("registration", () => {
  test.each([
    "http://host.example/callback",
    "http://localhost.host.example/callback",
    "javascript:alert(1)",
    "https://host.example/callback#part",
    "https://user@host.example/callback",
    "https://host.example/a b",
    "/callback",
  ])("the redirect URI %s is refused", async (uri) => {
    expect(errorOf(await register(world.gateway, { redirect_uris: [REDIRECT, uri] }))).toBe(
      "400 invalid_redirect_uri",
    );
  });

  test("an app's scheme that the policy lacks does not spoil a host's other URIs, and gets no code", async () => {
    const { gateway } = world;
    const redirect_uri = "other-app://host/callback";
    expect(errorOf(await register(gateway, { redirect_uris: [redirect_uri] }))).toBe(
      "400 invalid_redirect_uri",
    );
    const { client_id } = (await register(gateway, { redirect_uris: [redirect_uri, REDIRECT] })).json;
    const person = await engineer(gateway);
    const { status, text } = await (await startFlow(gateway, person, { client_id, redirect_uri })).submit();
    expect([status, text]).toEqual([400, expect.stringContaining("app_schemes")]);
    expect(await outcomeOf(gateway, (await connectHost(gateway, person, { client_id })).access_token)).toBe(
      "ran",
    );
  });

  test("metadata that is malformed or too long is refused", async () => {
    const long = Array.from({ length: 9 }, (_, index) => `https://host.example/${"x".repeat(900)}${index}`);
    for (const redirect_uris of [undefined, [], "https://host.example", long])
      expect(errorOf(await register(world.gateway, { redirect_uris }))).toBe("400 invalid_client_metadata");
  });

  test("strangers who register, or send made-up codes and tokens, reach no Durable Object", async () => {
    const { gateway } = world;
    const host = await connectHost(gateway, await engineer(gateway));
    const { code } = await host.answer();
    await gateway.takeAsked();
    for (let count = 0; count < 30; count++)
      expect((await register(gateway, { client_name: `Host ${count}` })).status).toBe(201);
    expect(errorOf(await host.redeem(altered(code)))).toBe("400 invalid_grant");
    expect(errorOf(await host.refresh(altered(host.refresh_token)))).toBe("400 invalid_grant");
    expect(await outcomeOf(gateway, altered(host.access_token))).toBe("unknown_caller");
    const revoked = await postForm(gateway, "revoke", {
      client_id: host.client_id,
      token: altered(host.access_token),
    });
    expect(revoked.status).toBe(200);
    expect(
      (await gateway.takeAsked()).filter((one) => /snapshot|connect|refresh|admit|refusal/i.test(one)),
    ).toEqual([]);
  });
});

describe("authorization", () => {
  test("the answer has the state and the issuer, and a denial makes no agent", async () => {
    const person = await engineer(world.gateway);
    const flow = await startFlow(world.gateway, person);
    const common = { state: "a state & more", iss: world.gateway.url };
    expect(await flow.answer("deny")).toEqual({
      ...common,
      error: "access_denied",
      error_description: expect.any(String),
    });
    expect(await flow.answer("allow")).toEqual({ ...common, code: expect.any(String) });
    expect((await person.must("GET", "/connections")).items).toEqual([]);
  });

  test("a loopback redirect may change its port, and nothing else may differ", async () => {
    const person = await engineer(world.gateway);
    const redirect_uris = [REDIRECT, "https://host.example/cb?app=1", "cursor://host/cb"];
    const { client_id } = (await register(world.gateway, { redirect_uris })).json;
    const submit = async (redirect_uri) =>
      (await startFlow(world.gateway, person, { client_id, redirect_uri })).submit();
    for (const uri of ["http://127.0.0.1:5999/callback", "http://127.0.0.1/callback", ...redirect_uris])
      expect((await submit(uri)).headers.refresh).toContain(
        `0; url=${uri}${uri.includes("?") ? "&" : "?"}code=`,
      );
    for (const uri of [
      "http://127.0.0.1:4100/other",
      "http://localhost:4100/callback",
      "http://127.0.0.1:4100@host.example/callback",
      `${REDIRECT}?more`,
      "https://host.example:8443/cb?app=1",
      "https://host.example/cb",
      undefined,
    ]) {
      const { status, headers } = await submit(uri);
      expect([uri, status, headers.refresh, headers.location]).toEqual([uri, 400, undefined, undefined]);
    }
  });

  test("a loopback redirect with no path is the same with a slash", async () => {
    const person = await engineer(world.gateway);
    const { client_id } = (await register(world.gateway, { redirect_uris: ["http://[::1]:4100"] })).json;
    const submit = async (redirect_uri) =>
      (await (await startFlow(world.gateway, person, { client_id, redirect_uri })).submit()).status;
    const uris = ["http://[::1]:4101/", "http://[::1]", "http://[::1]:4100//", "http://[::1]:4100/x"];
    expect(await Promise.all(uris.map(submit))).toEqual([200, 200, 400, 400]);
  });

  test("a faulty request gets the RFC's error, and never a code", async () => {
    const person = await engineer(world.gateway);
    for (const [fault, error] of [
      [{ code_challenge: undefined }, "invalid_request"],
      [{ code_challenge_method: "plain" }, "invalid_request"],
      [{ code_challenge_method: undefined }, "invalid_request"],
      [{ response_type: "token" }, "unsupported_response_type"],
      [{ resource: "https://other.example/proxy/shop" }, "invalid_target"],
      [{ resource: `${world.gateway.url}/proxy/pay` }, "invalid_target"],
      [{ resource: `${world.gateway.url}/gate/v1` }, "invalid_target"],
    ]) {
      const flow = await startFlow(world.gateway, person, fault);
      expect(new URL((await flow.page()).headers.location).searchParams.get("error")).toBe(error);
      expect(await flow.answer()).toMatchObject({ error });
    }
  });

  test("an error is not sent to a web site until the person follows the link", async () => {
    const redirect_uri = "https://host.example/cb";
    const { client_id } = (await register(world.gateway, { redirect_uris: [redirect_uri] })).json;
    const flow = await startFlow(world.gateway, await engineer(world.gateway), {
      client_id,
      redirect_uri,
      response_type: "x",
    });
    const { status, headers, text } = await flow.page();
    expect([status, headers.location, headers.refresh]).toEqual([400, undefined, undefined]);
    expect(text).toContain(`href="${redirect_uri}?error=unsupported_response_type`);
  });

  test("there is no code for another site's form, a made-up client or a person without the role", async () => {
    const person = await engineer(world.gateway);
    const flow = await startFlow(world.gateway, person);
    const replies = [
      await flow.submit("allow", { origin: "https://host.example" }),
      await (await startFlow(world.gateway, person, { client_id: altered(flow.client_id) })).submit(),
      await (await startFlow(world.gateway, await engineer(world.gateway, ["finance"]))).submit(),
    ];
    expect(replies.map(({ status }) => status)).toEqual([403, 400, 403]);
    expect(replies.filter(({ headers }) => headers.refresh)).toEqual([]);
  });

  test("a host's name is shown as text", async () => {
    const { client_id } = (await register(world.gateway, { client_name: "<b>Editor</b>\u202e" })).json;
    const { text } = await (
      await startFlow(world.gateway, await engineer(world.gateway), { client_id })
    ).page();
    expect(text).toMatch(/&lt;b&gt;Editor&lt;\/b&gt;.*U\+202E/);
  });
});

describe("tokens", () => {
  test("a bad request spends no code, and of two at once only one gets tokens", async () => {
    const person = await engineer(world.gateway);
    const flow = await startFlow(world.gateway, person);
    const other = (await register(world.gateway, { client_name: "Other" })).json.client_id;
    const { code } = await flow.answer();
    for (const [fault, error] of [
      [{ code_verifier: "x".repeat(43) }, "invalid_grant"],
      [{ code_verifier: undefined }, "invalid_request"],
      [{ client_id: other }, "invalid_grant"],
      [{ client_id: "countersign-cli" }, "invalid_grant"],
      [{ client_id: "nobody" }, "invalid_client"],
      [{ redirect_uri: "http://127.0.0.1:4101/callback" }, "invalid_grant"],
      [{ resource: `${world.gateway.url}/proxy/held` }, "invalid_target"],
      [{ resource: world.gateway.url }, "invalid_target"],
      [{ grant_type: "password" }, "unsupported_grant_type"],
    ])
      expect([fault, errorOf(await flow.redeem(code, fault))]).toEqual([fault, `400 ${error}`]);
    const replies = await Promise.all([flow.redeem(code), flow.redeem(code)]);
    expect(replies.map(errorOf).sort()).toEqual(["200 undefined", "400 invalid_grant"]);
    const { json, headers } = replies.find(({ status }) => status === 200);
    expect(headers["cache-control"]).toBe("no-store");
    await world.gateway.restart({ port: Number(new URL(world.gateway.url).port) });
    expect(errorOf(await flow.redeem(code, { resource: undefined }))).toBe("400 invalid_grant");
    expect((await person.must("GET", "/connections")).items).toHaveLength(1);
    expect(world.gateway.logs.join()).not.toContain(json.access_token);
  });

  test("a host may name itself by Basic authentication, and not in two ways that differ", async () => {
    const flow = await startFlow(world.gateway, await engineer(world.gateway));
    const { code } = await flow.answer();
    const basic = (name) => ({ authorization: `Basic ${btoa(`${name}:`)}` });
    const unknown = await flow.redeem(code, { client_id: undefined }, basic("nobody"));
    expect([errorOf(unknown), unknown.headers["www-authenticate"]]).toEqual([
      "401 invalid_client",
      'Basic realm="Countersign"',
    ]);
    expect(errorOf(await flow.redeem(code, {}, basic("countersign-cli")))).toBe("400 invalid_request");
    const { json } = await flow.redeem(code, { client_id: undefined }, basic(flow.client_id));
    expect(await outcomeOf(world.gateway, json.access_token)).toBe("ran");
    await postForm(world.gateway, "revoke", { token: json.refresh_token }, basic(flow.client_id));
    expect(await outcomeOf(world.gateway, json.access_token)).toBe("unknown_caller");
  });

  test("a token works at its own endpoint only, and no other kind passes for it", async () => {
    const { gateway } = world;
    const host = await connectHost(gateway, await engineer(gateway, ["support", "admin", "approver"]));
    const authorization = `Bearer ${host.access_token}`;
    expect(await outcomeOf(gateway, host.access_token, { path: "/proxy/held" })).toBe("unknown_caller");
    for (const path of ["/gate/v1/principals", "/gate/v1/actions", "/proxy/pay/x"])
      expect([path, (await get(path, { authorization })).status]).toEqual([path, 401]);
    expect(
      (await rawRequest(consoleOrigin(gateway), "/gate/console", { headers: { authorization } })).status,
    ).toBe(401);
    for (const other of [host.refresh_token, host.refresh_token.replace("cs_rt_", "cs_at_")])
      expect(await outcomeOf(gateway, other)).toBe("unknown_caller");
    expect(errorOf(await host.refresh(host.access_token.replace("cs_at_", "cs_rt_")))).toBe(
      "400 invalid_grant",
    );
    expect(world.shop.received).toEqual([]);
    expect(await outcomeOf(gateway, host.access_token)).toBe("ran");
  });

  test("a host that names no resource reaches every MCP upstream, and no other", async () => {
    const { gateway } = world;
    const host = await connectHost(gateway, await engineer(gateway), { resource: undefined });
    const at = (token) =>
      Promise.all(
        ["shop", "held", "pay"].map((name) => outcomeOf(gateway, token, { path: `/proxy/${name}` })),
      );
    expect(await at(host.access_token)).toEqual(["ran", "ran", "unknown_caller"]);
    const narrowed = await host.refresh(host.refresh_token, { resource: `${gateway.url}/proxy/held` });
    expect(await at(narrowed.json.access_token)).toEqual(["unknown_caller", "ran", "unknown_caller"]);
  });

  test("a call with a token touches only its shard, as one with a key does", async () => {
    const { gateway } = world;
    const { access_token } = await connectHost(gateway, await engineer(gateway));
    for (const token of [world.agent.key, access_token]) {
      await gateway.admin.receipt((await callTool(gateway, token)).receiptId);
      await gateway.takeAsked();
      for (let count = 0; count < 20; count++) expect(await outcomeOf(gateway, token)).toBe("ran");
      const asked = await gateway.takeAsked();
      const [admits, others] = [/^shard-\d+ admit$/, /^(?!shard-\d+ (admit|settle)$)/].map((pattern) =>
        asked.filter((one) => pattern.test(one)),
      );
      expect([admits.length, new Set(admits).size]).toEqual([20, 1]);
      // Leases and checkpoints go by the clock, and not by the call.
      expect(others.length, others.join()).toBeLessThan(10);
      expect(others).not.toContain("control snapshot");
    }
  });

  test("two refreshes at once both succeed, and a replaced token ends a minute later", async () => {
    const { gateway } = world;
    const host = await connectHost(gateway, await engineer(gateway));
    const pair = await Promise.all([host.refresh(host.refresh_token), host.refresh(host.refresh_token)]);
    const [first, second] = pair.map(({ json }) => json);
    expect(first.refresh_token).toBe(second.refresh_token);
    expect(first.refresh_token).not.toBe(host.refresh_token);
    for (const { access_token } of [first, second])
      expect(await outcomeOf(gateway, access_token)).toBe("ran");
    await gateway.advanceClock(61_000);
    expect(errorOf(await host.refresh(host.refresh_token))).toBe("400 invalid_grant");
    const other = (await register(gateway, { client_name: "Other" })).json.client_id;
    expect(errorOf(await host.refresh(first.refresh_token, { client_id: other }))).toBe("400 invalid_grant");
    expect((await host.refresh(first.refresh_token)).status).toBe(200);
    expect(errorOf(await host.refresh(host.refresh_token))).toBe("400 invalid_grant");
  });

  test("a host that refreshes without pause is slowed, and others are not", async () => {
    const { gateway } = world;
    const [busy, calm] = [
      await connectHost(gateway, await engineer(gateway)),
      await connectHost(gateway, await engineer(gateway)),
    ];
    const replies = await Promise.all(Array.from({ length: 150 }, () => busy.refresh(busy.refresh_token)));
    expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200, 429]));
    expect((await calm.refresh(calm.refresh_token)).status).toBe(200);
  });

  test("a code lasts minutes, an access token an hour, and a connection until it is time to reauthenticate", async () => {
    const { gateway } = world;
    const person = await engineer(gateway);
    const host = await connectHost(gateway, person);
    const { code } = await host.answer();
    await gateway.advanceClock(3 * 60_000);
    expect(errorOf(await host.redeem(code))).toBe("400 invalid_grant");
    expect(await outcomeOf(gateway, host.access_token)).toBe("ran");
    await gateway.advanceClock(3_600_000);
    expect((await callTool(gateway, host.access_token)).headers["www-authenticate"]).toMatch(
      /^Bearer error="invalid_token", resource_metadata=/,
    );
    const { refresh_token } = (await host.refresh(host.refresh_token)).json;
    await gateway.advanceClock(7 * 86_400_000);
    expect(errorOf(await host.refresh(refresh_token))).toBe("400 invalid_grant");
    expect([(await person.must("GET", "/connections")).items, world.shop.ran.length]).toEqual([[], 1]);
  });
});
