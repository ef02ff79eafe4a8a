import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { usePayments } from "../../support/payments.ts";
import { startUpstream } from "../../support/upstream.ts";

const vars = {
  UPSTREAM_KEY: "key/with+odd=signs",
  UPSTREAM_PAIR: "user:pass-word-123",
  UPSTREAM_OWN: "the-agents-own-secret",
  UPSTREAM_CLIENT: "client secret/1",
  UPSTREAM_REFRESH: "refresh-0",
};

/** An authorization server that rotates refresh tokens, and takes each only once. */
let issued = 0;
let currentRefresh = vars.UPSTREAM_REFRESH;
const issuer = await startUpstream(({ text }, response) => {
  const presented = new URLSearchParams(text).get("refresh_token");
  if (presented !== null && presented !== currentRefresh)
    return response.writeHead(400).end('{"error":"invalid_grant"}');
  issued++;
  if (presented !== null) currentRefresh = `refresh-${issued}`;
  response.end(
    JSON.stringify({
      access_token: `access-token-${issued}`,
      expires_in: 600,
      refresh_token: currentRefresh,
    }),
  );
});
afterAll(() => issuer.close());
beforeEach(() => issuer.reset());

const oauth = `token_url: "${issuer.url}/token", client_id: app, secret: UPSTREAM_CLIENT`;
const UPSTREAMS = {
  basic: "credential: { type: basic, secret: UPSTREAM_PAIR }",
  named: "credential: { type: basic, username: api, secret: UPSTREAM_KEY }",
  alone: "credential: { type: basic, secret: UPSTREAM_KEY }",
  header: 'credential: { type: header, name: X-Token, prefix: "Key ", secret: UPSTREAM_KEY }',
  query: "credential: { type: query, name: api_key, secret: UPSTREAM_KEY }",
  none: "sensitivity: 0",
  unset: "credential: { type: bearer, secret: UPSTREAM_UNSET }",
  shared:
    "credential: { type: bearer, secret: UPSTREAM_KEY }, agent_credentials: &own { special: { type: bearer, secret: UPSTREAM_OWN } }",
  personal: "agent_credentials: *own",
  machine: `credential: { type: oauth_client_credentials, ${oauth}, scope: read write }`,
  failing: `credential: { type: oauth_client_credentials, ${oauth}, scope: other }`,
  user: `credential: { type: oauth_refresh_token, ${oauth}, client_auth: body, refresh_token: UPSTREAM_REFRESH }`,
};
const policy = (url) => `
gateway: acme
upstreams:
${Object.entries(UPSTREAMS)
  .map(
    ([name, keys]) => `  ${name}: { url: "${url}", ${keys}, operations: { any: { match: "* /{rest*}" } } }`,
  )
  .join("\n")}
rules:
  - { id: all, operations: ["*"], decision: ALLOW }
  - { id: held, operations: ["*"], when: path.rest == "held", decision: REQUIRE_APPROVAL, approvers: { role: finance } }
`;
const world = usePayments(policy, { vars });
const call = (name, path = "/x", options = {}) => world.agent.send(`/proxy/${name}${path}`, options);
const authorizations = () => world.upstream.received.map(({ headers }) => headers.authorization);
const basic = (pair) => `Basic ${Buffer.from(pair).toString("base64")}`;

test("basic and header credentials take the place of whatever the agent sent", async () => {
  for (const name of ["basic", "named", "alone", "none"]) await call(name);
  await call("header", "/x", { headers: { "x-token": "mine" } });
  const { UPSTREAM_PAIR: pair, UPSTREAM_KEY: key } = vars;
  expect(authorizations()).toEqual([
    basic(pair),
    basic(`api:${key}`),
    basic(`${key}:`),
    undefined,
    undefined,
  ]);
  expect(world.upstream.received.at(-1).headers["x-token"]).toBe(`Key ${key}`);
});

test("the agent's key is taken as Bearer, token, Basic or X-Api-Key", async () => {
  const { key } = world.agent;
  const places = [`bearer ${key}`, `token ${key}`, basic(`${key}:`), basic(`x:${key}`)].map(
    (authorization) => ({
      authorization,
    }),
  );
  for (const headers of [...places, { authorization: "", "x-api-key": key }])
    await call("none", "/x", { headers });
  expect(world.upstream.received).toHaveLength(5);
  expect(JSON.stringify(world.upstream.received.map(({ headers }) => headers))).not.toContain(key);
});

test("a query key replaces the agent's, and stays out of links, echoes, receipts and logs", async () => {
  world.upstream.respond = ({ url }, response) =>
    response
      .writeHead(200, { link: `<${world.upstream.url}${url}&page=2>; rel="next"` })
      .end(`You asked for ${url}`);
  const reply = await call("query", `/x?api%5Fkey=${world.agent.key}&q=a%20b`);
  expect(world.upstream.received[0].url).toBe("/x?q=a%20b&api_key=key%2Fwith%2Bodd%3Dsigns");
  expect(reply.headers.link).toBe(`<${world.gateway.url}/proxy/query/x?q=a%20b&page=2>; rel="next"`);
  expect(reply.text).toBe(`You asked for /x?q=a%20b&api_key=${"*".repeat(24)}`);
  await world.agent.receipt(reply.receiptId);
  expect((await world.gateway.ledger()).text + world.gateway.logs.join()).not.toMatch(/odd(=|%3D)signs/);
});

test("an echo of a basic credential is masked in each of its forms", async () => {
  world.upstream.respond = ({ headers }, response) => response.end(`${headers.authorization} pass-word-123`);
  expect((await call("basic")).text).toMatch(/^Basic \*+ \*+$/);
});

test("a missing secret is named, is logged, sends nothing and spends no approval", async () => {
  const id = (await call("unset", "/held")).json.error.action_id;
  await world.finance.approve(id);
  const { json, receiptId } = await call("unset", "/held");
  expect(json.message).toBe("NOT EXECUTED: The gateway's secret UPSTREAM_UNSET is not set.");
  await expect
    .poll(() => world.gateway.logs.filter((line) => line.includes(receiptId)).map((line) => JSON.parse(line)))
    .toMatchObject([
      { outcome: "admitted" },
      { event: "call_failed", execution_status: "not_executed", outcome: "unavailable" },
    ]);
  expect([(await world.agent.action(id)).status, world.upstream.received]).toEqual(["approved", []]);
});

test("an agent with a credential of its own gets it, and no other agent does", async () => {
  const special = await world.gateway.agent([], { id: "special" });
  for (const name of ["shared", "personal"]) await special.send(`/proxy/${name}/x`);
  await call("shared");
  expect((await call("personal")).refusal).toBe("forbidden");
  expect(authorizations()).toEqual(
    [vars.UPSTREAM_OWN, vars.UPSTREAM_OWN, vars.UPSTREAM_KEY].map((one) => `Bearer ${one}`),
  );
});

describe("OAuth", () => {
  const five = async (name) =>
    (await Promise.all(Array.from({ length: 5 }, () => call(name)))).map(({ status }) => status);

  test("client credentials get one token, which later calls use without asking Control", async () => {
    expect(await five("machine")).toEqual(Array(5).fill(200));
    expect(issuer.received).toMatchObject([
      {
        text: "grant_type=client_credentials&scope=read+write",
        headers: { authorization: basic("app:client%20secret%2F1") },
      },
    ]);
    await world.gateway.takeAsked();
    await call("machine");
    expect(await world.gateway.takeAsked()).not.toContain("control oauthToken");
    expect(authorizations()).toEqual(Array(6).fill(`Bearer access-token-${issued}`));
  });

  test("a 401 is passed on without a second send, and the next call has a new token", async () => {
    world.upstream.respond = ({ headers }, response) => response.writeHead(401).end(headers.authorization);
    const reply = await call("machine");
    expect([reply.status, reply.text]).toEqual([401, expect.stringMatching(/^Bearer \*+$/)]);
    await call("machine");
    expect(authorizations()).toEqual([issued - 1, issued].map((count) => `Bearer access-token-${count}`));
  });

  test("a failing token endpoint is asked once, is not followed, and its words are not repeated", async () => {
    const body = JSON.stringify({ error: "invalid_client", error_description: vars.UPSTREAM_CLIENT });
    issuer.respond = (_, response) => response.writeHead(307, { location: world.upstream.url }).end(body);
    expect(await five("failing")).toEqual(Array(5).fill(503));
    const { text } = await call("failing");
    expect(text).toContain("answered 307 with invalid_client");
    expect(text).not.toContain(vars.UPSTREAM_CLIENT);
    expect([issuer.received.length, world.upstream.received]).toEqual([1, []]);
  });

  test("an expired token is refreshed once for five calls, and the rotated one is kept, encrypted, across a restart", async () => {
    await call("user");
    expect(issuer.received[0].text).toBe(
      "grant_type=refresh_token&refresh_token=refresh-0&client_id=app&client_secret=client+secret%2F1",
    );
    const stored = JSON.stringify(await world.gateway.runSql("control", "SELECT * FROM oauth_tokens"));
    const decoded = stored.split(/[."]/).map((part) => Buffer.from(part, "base64url").toString());
    expect(stored).toContain("sealed");
    expect(stored + decoded.join()).not.toMatch(/refresh-\d|access-token/);

    await world.gateway.restart();
    await call("user");
    await world.gateway.advanceClock(600_000);
    expect(await five("user")).toEqual(Array(5).fill(200));
    expect(issuer.received).toHaveLength(2);
    expect(authorizations().slice(2)).toEqual(Array(5).fill(`Bearer access-token-${issued}`));
  });
});

test("an approval is void once its upstream names another credential for an agent", async () => {
  const id = (await call("shared", "/held")).json.error.action_id;
  await world.finance.approve(id);
  await world.gateway.setPolicy(policy(world.upstream.url).replace("special:", `${world.agent.id}:`));
  expect((await world.agent.api("POST", `/actions/${id}/execute`)).refusal).toBe("token_void");
  expect(world.upstream.received).toEqual([]);
});
