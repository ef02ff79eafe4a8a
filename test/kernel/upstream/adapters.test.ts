import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { usePayments } from "../../support/payments.ts";

const world = usePayments(
  () => `
gateway: acme
upstreams:
  docs: { adapter: file }
  other: { adapter: file }
  own: { adapter: file, binding: UPSTREAM_OWN, operations: { report: { match: "PUT /reports/{name}" } } }
  mail: { adapter: email, from: agent@acme.example }
rules:
  - { id: own-folder, operations: ["docs.*", "other.*"], when: target.startsWith(agent.id + "/"), decision: ALLOW }
  - { id: everything, operations: ["docs.*"], roles: [archivist], decision: ALLOW }
  - { id: deletes, operations: [docs.delete], decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: reports, operations: [own.report], decision: ALLOW }
  - { id: mail, operations: [mail.send], decision: ALLOW }
  - id: outside
    operations: [mail.send]
    when: body.recipients.exists(one, !one.endsWith("@acme.example"))
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }
`,
  { bindings: { r2Buckets: { BUCKET: "countersign", UPSTREAM_OWN: "own" } } },
);

describe("the file adapter", () => {
  const file = (name, options) => world.agent.send(`/proxy/docs/${world.agent.id}/${name}`, options);
  const put = (name, body, headers) => file(name, { method: "PUT", body, headers });

  test("writes, reads, lists and, once approved, deletes", async () => {
    const { id } = world.agent;
    const bytes = randomBytes(200_000);
    expect((await put("a%20b/%C3%A9.bin", bytes)).json).toEqual({ path: `${id}/a b/é.bin`, size: 200_000 });
    await put("broken.json", "{", { "content-type": "application/json" });
    expect((await file("a%20b/%C3%A9.bin")).bytes.equals(bytes)).toBe(true);
    expect(await file("broken.json")).toMatchObject({
      text: "{",
      headers: { "content-type": "application/json" },
    });
    const { items, next } = (await world.agent.send(`/proxy/docs/?prefix=${id}/`)).json;
    expect([items.map(({ path }) => path), next]).toEqual([[`${id}/a b/é.bin`, `${id}/broken.json`], null]);

    const held = (await file("broken.json", { method: "DELETE" })).json.error.action_id;
    expect((await world.finance.action(held)).action).toMatchObject({
      filesystem_scope: [`${id}/broken.json`],
      network_scope: [],
    });
    await world.finance.approve(held);
    expect((await file("broken.json", { method: "DELETE" })).status).toBe(204);
    expect((await file("broken.json")).status).toBe(404);
  });

  test("honours If-Match and If-None-Match", async () => {
    const { etag } = (await put("a", "one", { "if-none-match": "*" })).headers;
    expect((await put("a", "two", { "if-none-match": "*" })).status).toBe(412);
    expect((await file("a", { headers: { "if-none-match": etag } })).status).toBe(304);
    expect((await put("a", "three", { "if-match": etag })).status).toBe(200);
    expect((await put("a", "four", { "if-match": etag })).status).toBe(412);
    expect((await put("a", "five", { "if-match": "unquoted" })).refusal).toBe("bad_request");
    expect((await file("a")).text).toBe("three");
  });

  test("lets no path out of an agent's folder", async () => {
    const names = ["../x", "%2e%2e/x", "..%2Fx", "a%2F%2Fb", "dir/", "a%5C..%5C..%5Cx", "x".repeat(1000)];
    for (const name of names) expect((await put(name, "x")).status, name).toBe(400);
    for (const query of ["", "?prefix=agent-", `?prefix=${world.agent.id}/&prefix=`])
      expect((await world.agent.send(`/proxy/docs/${query}`)).refusal, query).toBeDefined();
  });

  test("writes where the path says under a policy's own operation, in the policy's own bucket", async () => {
    await world.agent.send("/proxy/own/reports/q1?prefix=elsewhere&path=elsewhere", {
      method: "PUT",
      body: "x",
    });
    const bucket = await world.gateway.runtime.miniflare.getR2Bucket("UPSTREAM_OWN", "countersign");
    expect((await bucket.list()).objects.map(({ key }) => key)).toEqual(["reports/q1"]);
  });

  test("keeps an upstream's files apart from another's, and from the gateway's own", async () => {
    await world.agent.send(`/proxy/other/${world.agent.id}/elsewhere`, { method: "PUT", body: "x" });
    const bucket = await world.gateway.runtime.miniflare.getR2Bucket("BUCKET", "countersign");
    await bucket.put("held/act_1/body", "private");
    const archivist = await world.gateway.agent(["archivist"]);
    expect((await archivist.send("/proxy/docs")).text).not.toMatch(/elsewhere|held/);
    expect((await archivist.send("/proxy/docs/held/act_1/body")).status).toBe(404);
  });
});

describe("the email adapter", () => {
  const send = (more) =>
    world.agent.send("/proxy/mail/send", {
      json: { to: "Team@ACME.example", subject: "Hi", text: "One\nTwo", ...more },
    });
  /** What the local binding says that it was given. */
  const sent = (subject) => world.gateway.logs.filter((line) => line.includes(`Subject: ${subject}\n`));

  test("sends from the policy's address, with attachments", async () => {
    const attachments = [{ filename: "a.bin", type: "application/octet-stream", content_base64: "/wD+" }];
    expect((await send({ subject: "Inside", attachments })).json.id).toContain("acme.example");
    await expect.poll(() => sent("Inside")).toHaveLength(1);
    const [log] = sent("Inside");
    expect(log).toMatch(/From: agent@acme.example\nTo: Team@ACME.example\n/);
    expect(readFileSync(/Text: (.*)/.exec(log)[1], "utf8")).toBe("One\nTwo");
    expect([...readFileSync(/a\.bin -> (.*)/.exec(log)[1])]).toEqual([0xff, 0x00, 0xfe]);
  });

  test("shows rules and approvers every recipient, the blind ones too", async () => {
    const outside = () => send({ subject: "Outside", bcc: ["someone@elsewhere.example"] });
    const id = (await outside()).json.error.action_id;
    expect(await world.finance.action(id)).toMatchObject({
      target: "team@acme.example, someone@elsewhere.example",
      amount: "2",
    });
    expect(sent("Outside")).toEqual([]);
    await world.finance.approve(id);
    await outside();
    await expect.poll(() => sent("Outside")).toEqual([expect.stringContaining("someone@elsewhere.example")]);
  });

  test.each([
    ["subject", { subject: "Hi\r\nBcc: someone@elsewhere.example" }],
    ["subject", { subject: "Hi\u2028there" }],
    ["to.0", { to: "someone@elsewhere.example\nteam@acme.example" }],
    ["to.0", { to: "team@acme.example\n" }],
    ["to.0", { to: "someone@elsewhere.example, team@acme.example" }],
    ["cc.0", { cc: ["team@acme.example <someone@elsewhere.example>"] }],
    ["filename", { attachments: [{ filename: "a\r\nb", type: "text/plain", content_base64: "" }] }],
    ["from", { from: "chief@acme.example" }],
    ["recipients", { recipients: ["team@acme.example"] }],
    ["text or html", { text: undefined }],
  ])("refuses a bad %s: %j", async (words, more) => {
    const { refusal, json } = await send(more);
    expect([refusal, json.detail]).toEqual(["bad_request", expect.stringContaining(words)]);
  });
});
