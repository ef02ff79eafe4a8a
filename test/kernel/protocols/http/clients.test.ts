import { expect, test } from "vitest";
import { rawRequest } from "../../../support/caller.ts";
import { usePayments } from "../../../support/payments.ts";

const policy = (url) => `
gateway: acme
upstreams:
  api:
    url: ${url}/api?tenant=acme
    credentials:
      - { type: header, name: x-one, secret: UPSTREAM_PAY }
      - { type: header, name: x-two, secret: UPSTREAM_TWO }
    key_in: { query: key }
    operations:
      any: { match: "* /{rest*}" }
      patch: { match: "PATCH /things/{id}" }
      put: { match: POST /table, only: 'headers["x-amz-target"] == "Put"' }
      drop: { match: POST /table, only: 'body.drop == true', type: delete }
  hub: { preset: github, url: "${url}/hub", credential: { secret: UPSTREAM_PAY } }
rules:
  - { id: all, operations: ["*"], decision: ALLOW }
  - { id: none, operations: [api.patch, api.drop], decision: BLOCK }
  - { id: old-name, operations: [hub.pulls.createReview], when: path.repo == "frozen", decision: BLOCK }
  - { id: old-type, operations: ["hub.mutation.*"], types: [write], decision: BLOCK }
`;
const world = usePayments(policy, { vars: { UPSTREAM_TWO: "second_secret_value" } });
const send = (path, options) => world.agent.send(`/proxy/api${path}`, options);
const last = () => world.upstream.received.at(-1);

async function expectVerified({ status, receiptId }) {
  expect([status, (await world.agent.receipt(receiptId)).verification_status]).toEqual([200, "verified"]);
}

test.each(["X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"])(
  "a POST with %s is judged and sent as the method that it names",
  async (name) => {
    expect((await send("/things/1", { json: {}, headers: { [name]: "patch" } })).refusal).toBe(
      "policy_blocked",
    );
    expect((await send("/things/1", { headers: { [name]: "DELETE" } })).refusal).toBe("ambiguous_request");
    await expectVerified(await send("/things/1", { json: {}, headers: { [name]: "PUT" } }));
    expect([world.upstream.received.length, last().method, last().headers[name.toLowerCase()]]).toEqual([
      1,
      "PUT",
      undefined,
    ]);
  },
);

test("a URL in any reply header leads back through the gateway, and one that is polled never leads past it", async () => {
  const own = `${world.upstream.url}/api/jobs/1?tenant=acme`;
  world.upstream.respond = (_received, response) =>
    response
      .writeHead(202, {
        "operation-location": own,
        "x-status-url": own,
        "azure-asyncoperation": "https://other.example/1",
        "x-location": "eu-west",
      })
      .end();
  const through = `${world.gateway.url}/proxy/api`;
  expect((await send("/jobs", { json: {} })).headers).toMatchObject({
    "operation-location": `${through}/jobs/1`,
    "x-status-url": `${through}/jobs/1`,
    "azure-asyncoperation": `${through}/~unlisted/other.example`,
    "x-location": "eu-west",
  });
});

test("a range is forwarded and its 206 relayed", async () => {
  world.upstream.respond = (_received, response) =>
    response.writeHead(206, { "content-range": "bytes 0-2/9" }).end("abc");
  const { status, text, headers } = await send("/file", { headers: { range: "bytes=0-2" } });
  expect([status, text, headers["content-range"], last().headers.range]).toEqual([
    206,
    "abc",
    "bytes 0-2/9",
    "bytes=0-2",
  ]);
});

test.each(["anthropic-version", "notion-version", "x-api-version", "x-ms-version"])(
  "%s is bound with no line in the policy",
  async (name) => {
    const digestOf = async (version) =>
      (await world.agent.receipt((await send("/x", { headers: { [name]: version } })).receiptId))
        .request_digest;
    expect(await digestOf("1")).not.toBe(await digestOf("2"));
    expect(last().headers[name]).toBe("2");
  },
);

test("a WebSocket handshake is refused", async () => {
  const headers = {
    connection: "Upgrade",
    upgrade: "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==",
  };
  expect([(await send("/socket", { headers })).text, world.upstream.received]).toEqual([
    expect.stringContaining("WebSockets are not forwarded"),
    [],
  ]);
});

test("lines of JSON pass unchanged, unless the policy reads the body", async () => {
  const lines = { body: '{"index":{}}\n{"drop":true}\n', headers: { "content-type": "application/json" } };
  await expectVerified(await send("/_bulk", lines));
  expect([(await send("/table", lines)).refusal, world.upstream.received.map(({ text }) => text)]).toEqual([
    "bad_request",
    [lines.body],
  ]);
});

test("multipart as mail libraries write it is forwarded, where it has one reading", async () => {
  const form = (value, preamble = "This is a MIME message.\r\n") => ({
    headers: { "content-type": "multipart/form-data; boundary=b" },
    body: Buffer.from(
      `${preamble}--b\r\nContent-Disposition: form-data; name="a"\r\nContent-ID: <1>\r\nContent-Type: text/plain; charset=ISO-8859-1\r\n\r\n${value}\r\n--b--\r\n\r\n`,
      "latin1",
    ),
  });
  await expectVerified(await send("/form", form("plain")));
  for (const unclear of [form("caf\xe9"), form("x", 'Content-Disposition: form-data; name="z"\r\n\r\n1\r\n')])
    expect((await send("/form", unclear)).refusal).toBe("ambiguous_request");
  expect(world.upstream.received.map(({ body }) => body)).toEqual([form("plain").body]);
});

test.each(["boundary=b; charset=ISO-8859-1", "charset=US-ASCII;boundary=b"])(
  "a form labelled %s is forwarded while its names and fields are ASCII, whatever its files hold",
  async (parameters) => {
    const form = (disposition, value) => ({
      headers: { "content-type": `multipart/form-data; ${parameters}` },
      body: `--b\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n${value}\r\n--b--\r\n`,
    });
    const clear = [form('name="a"', "plain"), form('name="a"; filename="a.txt"', "café")];
    for (const one of clear) await expectVerified(await send("/form", one));
    for (const one of [form('name="a"', "café"), form('name="a"; filename="é.txt"', "plain")])
      expect((await send("/form", one)).refusal).toBe("ambiguous_request");
    expect(world.upstream.received.map(({ text }) => text)).toEqual(clear.map(({ body }) => body));
  },
);

test.each(["a>b", "a<b", '"a"', "a|b", "{a}", "[a]", "a^b", "a`b", "a'b", "a\\b"])(
  "a raw %s in a query keeps its meaning",
  async (value) => {
    await expectVerified(await send(`/search?q=${value}`));
    expect(new URL(last().url, world.upstream.url).searchParams.get("q")).toBe(value);
  },
);

test("the key is taken from wherever a client puts it, and is never forwarded", async () => {
  const { key } = world.agent;
  const bare = (path, headers) => rawRequest(world.gateway.url, `/proxy/api${path}`, { headers });
  for (const headers of [
    { "private-token": key },
    { authorization: key },
    { authorization: `Bot ${key}` },
    { "x-one": key },
    { "api-key": key },
  ])
    expect((await bare("/x", headers)).status).toBe(200);
  expect((await bare(`/x?key=${key}&a=1`)).status).toBe(200);
  expect((await bare("/x", { "x-odd": key })).json.detail).toContain(
    '"key_in: { header: x-odd }" under upstreams.api',
  );
  expect([world.upstream.received.length, JSON.stringify(world.upstream.received).includes(key)]).toEqual([
    6,
    false,
  ]);
});

test("both credentials and the URL's own query are always sent, and the agent cannot change that", async () => {
  for (const query of ["?a=1", "?tenant=acme&a=1"]) await expectVerified(await send(`/x${query}`));
  for (const query of ["?tenant=other", "?Tenant[]=other", "?a=1;tenant=other"])
    expect((await send(`/x${query}`)).refusal).toBe("bad_request");
  expect(world.upstream.received.map(({ url }) => url)).toEqual(Array(2).fill("/api/x?a=1&tenant=acme"));
  expect(last().headers).toMatchObject({
    "x-one": expect.stringMatching(/^sk_/),
    "x-two": "second_secret_value",
  });
});

test("`only` tells the operations of one route apart, and two that match are a refusal", async () => {
  const put = { "x-amz-target": "Put" };
  const replies = [
    await send("/table", { json: {}, headers: put }),
    await send("/table", { json: { drop: true } }),
    await send("/table", { json: { drop: true }, headers: put }),
    await send("/table", { json: {} }),
    await send("/table", { json: { Drop: true }, headers: put }),
  ];
  expect(replies.map(({ refusal }) => refusal)).toEqual([
    undefined,
    "policy_blocked",
    "ambiguous_request",
    "policy_blocked",
    "ambiguous_request",
  ]);
});

test("what restricted an operation still does once it has been split or retyped", async () => {
  const approve = (repo) =>
    world.agent.send(`/proxy/hub/api/v3/repos/acme/${repo}/pulls/1/reviews`, { json: { event: "APPROVE" } });
  expect(await world.agent.receipt((await approve("web")).receiptId)).toMatchObject({
    operation: "hub.pulls.approve",
    operation_type: "merge",
  });
  const mutation = await world.agent.send("/proxy/hub/api/graphql", {
    json: { query: 'mutation { deleteEnvironment(input: {id: "E"}) { clientMutationId } }' },
  });
  expect(await world.agent.receipt(mutation.receiptId)).toMatchObject({
    operation_type: "delete",
    refusal: "policy_blocked",
  });
  expect((await approve("frozen")).refusal).toBe("policy_blocked");
  await world.gateway.admin.must("POST", "/kills", {
    scope: "operation:hub.pulls.createReview",
    reason: "test",
  });
  expect([(await approve("web")).refusal, world.upstream.received.map(({ url }) => url)]).toEqual([
    "killed",
    ["/hub/repos/acme/web/pulls/1/reviews"],
  ]);
});
