import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { WebClient } from "@slack/web-api";
import OpenAI from "openai";
import { Resend } from "resend";
import Stripe from "stripe";
import { afterEach, describe, expect, test, vi } from "vitest";
import { decide } from "../../../src/kernel/model/policy/decide.ts";
import { PRESETS } from "../../../src/kernel/model/policy/presets/index.ts";
import { load, read } from "./support.ts";

const problemsOf = (upstream) => load(upstream).map(({ message }) => message.replace("upstreams.up.", ""));
const policies = Object.fromEntries(Object.keys(PRESETS).map((name) => [name, load(`{ preset: ${name} }`)]));

const shape = (match) => match.replace(/\{[^}]*\}/g, "{}");
/** The operations that stand for one method of the SDK, and not for a group of reads or a part of one method. */
const methodsOf = (name) =>
  Object.entries(PRESETS[name].operations).filter(
    ([, { match, only }]) => !only && !/\{(rest\*|kind)\}/.test(match),
  );
afterEach(() => vi.unstubAllGlobals());

describe("each operation has the route of the vendor's method of that name", () => {
  const calls = [];
  const record = async (url, { method }) => {
    calls.push(`${method} ${new URL(url).pathname}`);
    return Response.json({});
  };
  const base = "http://127.0.0.1:9";
  const clients = {
    stripe: () => new Stripe("k", { host: "127.0.0.1", httpClient: Stripe.createFetchHttpClient(record) }),
    openai: () => new OpenAI({ baseURL: base, apiKey: "k", fetch: Object.assign(record, { Response }) }),
    resend: () => new Resend("k", { baseUrl: base }),
  };

  test.each(Object.keys(clients))("%s", async (name) => {
    vi.stubGlobal("fetch", record);
    for (const [key, { match }] of methodsOf(name)) {
      const steps = key.split(".");
      const resource = steps.slice(0, -1).reduce((parent, step) => parent[step], clients[name]());
      const takesObject = name === "resend" && /^(emails|contacts)\.update$/.test(key);
      const argument =
        key === "batch.send"
          ? []
          : takesObject || !match.includes("{")
            ? { id: "ID", file: { data: "x" } }
            : "ID";
      await resource[steps.at(-1)](argument, ...(name === "resend" ? [{}] : []));
      expect(calls.pop(), key).toBe(match.replace(/\{\w+\}/, "ID"));
    }
  });

  test("slack", () => {
    const client = new WebClient("k", { slackApiUrl: base });
    const missing = methodsOf("slack").filter(
      ([key]) => typeof key.split(".").reduce((parent, step) => parent?.[step], client) !== "function",
    );
    expect([methodsOf("slack").length > 50, missing]).toEqual([true, []]);
  });

  test("github", () => {
    const path = createRequire(import.meta.url).resolve("@octokit/openapi/generated/api.github.com.json");
    const camel = (id) => id.replace("/", ".").replace(/-(.)/g, (_, letter) => letter.toUpperCase());
    const routes = new Map(
      Object.entries(JSON.parse(readFileSync(path, "utf8")).paths).flatMap(([route, item]) =>
        Object.entries(item).map(([method, one]) => [
          camel(one.operationId ?? ""),
          `${method.toUpperCase()} ${route}`,
        ]),
      ),
    );
    for (const [key, { match }] of methodsOf("github"))
      expect(shape(routes.get(key) ?? ""), key).toBe(shape(match));
  });
});

test.each([
  [
    "stripe",
    "POST /v1/refunds",
    "charge=ch_1&amount=900",
    "refunds.create transfer_funds ch_1 900",
    "Refund: ch_1",
  ],
  [
    "stripe",
    "POST /v1/refunds",
    "payment_intent=pi_1",
    "refunds.create transfer_funds pi_1 null",
    "Refund: pi_1",
  ],
  ["stripe", "POST /v1/payouts", "amount=5", "payouts.create transfer_funds null 5", "Pay out"],
  [
    "stripe",
    "POST /v1/invoices/in_1/pay",
    "",
    "invoices.pay transfer_funds in_1 null",
    "Collect an invoice: in_1",
  ],
  [
    "stripe",
    "POST /v1/customers/c/balance_transactions",
    "amount=-70",
    "customers.createBalanceTransaction transfer_funds c 70",
  ],
  ["stripe", "POST /v1/customers/c", "balance=-70", "customers.update transfer_funds c null"],
  ["stripe", "POST /v1/customers/c", "name=A", "customers.update transfer_funds c 0"],
  ["stripe", "GET /v1/charges/ch_1?expand[0]=x", "", "read read charges/ch_1 0"],
  ["github", "PUT /repos/Acme/Web/pulls/7/merge", "", "pulls.merge merge acme/web 0", "Merge acme/web#7"],
  [
    "github",
    "DELETE /repos/acme/web",
    "",
    "repos.delete delete acme/web 0",
    "Delete the repository: acme/web",
  ],
  ["github", "GET /repos/acme/web/commits/a%2Fb", "", "repos.read read acme/web 0"],
  [
    "github",
    "POST /graphql",
    { query: 'mutation { mergePullRequest(input: {pullRequestId: "P"}) }' },
    "mutation.mergePullRequest merge P 0",
  ],
  [
    "slack",
    "POST /chat.postMessage",
    "channel=C1&text=a",
    "chat.postMessage send_message C1 0",
    "Post a message: C1",
  ],
  ["slack", "GET /conversations.history?channel=C1", "", "conversations.history read C1 0"],
  [
    "slack",
    "POST /files.completeUploadExternal",
    "channel_id=C1&channels=C2",
    "files.completeUploadExternal send_message C1,C2 0",
  ],
  [
    "resend",
    "POST /emails",
    { to: "a@x.example", cc: null, bcc: ["b@x.example"] },
    "emails.send send_message a@x.example, b@x.example 2",
  ],
  [
    "slack",
    "POST /files.completeUploadExternal?channel_id=C1&files=[]",
    "",
    "files.completeUploadExternal send_message C1 0",
  ],
  ["stripe", "POST /v1/invoices", "auto_advance=false", "invoices.create write null 0"],
  ["stripe", "POST /v1/invoices", "auto_advance=true", "invoices.createAndCollect transfer_funds null null"],
  ["stripe", "POST /v1/payment_intents/pi_1", "amount=900", "paymentIntents.update transfer_funds pi_1 900"],
  ["github", "POST /repos/a/b/pulls/1/reviews", { event: "COMMENT" }, "pulls.createReview write a/b 0"],
  ["github", "PATCH /repos/a/b/git/refs/heads/c", { force: false }, "git.updateRef write a/b 0"],
  ["github", "GET /repos/a/b/branches/secret-scanning", "", "repos.read read a/b 0"],
  ["resend", "POST /broadcasts", { segment_id: "s", send: true }, "broadcasts.create send_message s null"],
])("%s reads %s %j", (name, line, body, expected, summary) => {
  const [subject] = read(policies[name], line, body).subjects;
  const { operation, type, target, amount } = subject;
  expect(`${operation} ${type} ${target} ${amount}`).toBe(`up.${expected}`);
  if (summary) expect(subject.summary).toBe(summary);
});

test("a preset grants nothing, and one rule allows its reads alone", () => {
  const reading = load(
    "{ preset: stripe }",
    'rules: [{ id: r, operations: ["up.*"], types: [read], decision: ALLOW }]',
  );
  const occasion = { agent: { id: "a", roles: [] }, count: 1, now: 0 };
  const verdicts = (policy) =>
    ["GET /v1/charges", "POST /v1/refunds"].map(
      (line) => decide(policy, "up", read(policy, line).subjects, occasion).decision,
    );
  expect([verdicts(policies.stripe), verdicts(reading)]).toEqual([
    ["BLOCK", "BLOCK"],
    ["ALLOW", "BLOCK"],
  ]);
});

test("a policy can add an operation, change one, and take over a route under its own name", () => {
  const policy = load(`
    preset: stripe
    headers: { bind: [x-team] }
    operations:
      quotes.create: { match: POST /v1/quotes }
      payouts.create: { sensitivity: 30 }
      close: { match: "DELETE /v1/customers/{customer}", type: delete }`);
  const subject = (line) => read(policy, line, "amount=5").subjects[0];
  expect(subject("POST /v1/quotes").operation).toBe("up.quotes.create");
  expect(subject("POST /v1/payouts")).toMatchObject({ sensitivity: 30, amount: "5" });
  expect(subject("DELETE /v1/customers/c").operation).toBe("up.close");
  expect(policy.upstreams.get("up").settings.headers.bind).toEqual(
    expect.arrayContaining(["x-team", "stripe-account"]),
  );
});

test("moving a preset's URL leaves no host at the vendor", () => {
  const upload = (policy) => read(policy, "POST /repos/a/b/releases/1/assets").networkScope;
  expect(upload(policies.github)).toEqual(["uploads.github.com:443"]);
  expect(upload(load('{ preset: github, url: "https://git.acme.example/api/v3" }'))).toEqual([
    "git.acme.example:443",
  ]);
});

test("an upstream's identity changes with every destination and credential name, and with nothing else", () => {
  const identity = (keys) => load(`{ ${keys} }`).upstreams.get("up").identity;
  const oauth = (url) =>
    `credential: { type: oauth_client_credentials, token_url: "${url}", client_id: a, secret: UPSTREAM_A }`;
  const different = [
    ...[
      "",
      'url: "https://other.example"',
      "credential: { secret: UPSTREAM_OTHER }",
      "agent_credentials: { a: { type: bearer, secret: UPSTREAM_A } }",
      "agent_credentials: { a: { type: bearer, secret: UPSTREAM_B } }",
      'hosts: { files: { url: "https://other.example" } }',
      "hosts: { files: { credential: false } }",
      "operations: { refunds.create: { host: files } }",
      oauth("https://a.example"),
      oauth("https://b.example"),
    ].map((keys) => `preset: stripe, ${keys}`),
    "adapter: service, binding: UPSTREAM_A",
    "adapter: service, binding: UPSTREAM_B",
    "adapter: file, binding: UPSTREAM_B",
    "adapter: email, from: a@acme.example",
    "adapter: email, from: b@acme.example",
  ];
  expect(new Set(different.map(identity)).size).toBe(different.length);
  expect(identity("preset: stripe, sensitivity: 5, timeout: 5s")).toBe(identity("preset: stripe"));
});

test.each([
  ["{ preset: strpie }", /preset: .*"stripe"/],
  ["{ preset: stripe, credential: { secret: SIGNING_KEY } }", /starts with UPSTREAM_/],
  ['{ preset: stripe, hosts: { files: { url: "http://files.example" } } }', /must use https/],
  [
    "{ preset: stripe, operations: { refund.create: { sensitivity: 1 } } }",
    /refund.create.match: is required/,
  ],
  ["{ preset: stripe, operations: { read: { host: nowhere } } }", /not one of the upstream's hosts/],
  ["{ preset: stripe, binding: UPSTREAM_A }", /binding: has no effect with the http adapter/],
  ["{ preset: github, operations: { all: { match: POST /graphql } } }", /same requests as up.\(graphql\)/],
  ["{ adapter: service }", /binding: is required/],
  ["{ adapter: file, binding: BUCKET }", /starts with UPSTREAM_/],
  ['{ adapter: file, url: "https://files.example" }', /url: has no effect/],
  ["{ adapter: email }", /from: is required/],
])("%s is a load error", (upstream, message) => {
  expect(problemsOf(upstream).join("\n")).toMatch(message);
});
