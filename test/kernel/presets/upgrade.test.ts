import { describe, expect, test } from "vitest";
import { decide } from "../../../src/kernel/model/policy/decide.ts";
import { treatmentOf } from "../../../src/kernel/model/policy/headers.ts";
import { PRESETS } from "../../../src/kernel/model/policy/presets/index.ts";
import { operationsOf } from "../../../src/kernel/model/policy/presets/preset.ts";
import RELEASED from "../../releases/presets-0.1.0.json" with { type: "json" };
import { usePayments } from "../../support/payments.ts";
import { load, mutation, read } from "./support.ts";

/** A rule for reads allows a new one, so each must show only what the service gives to anyone. */
const ADDED = { github: { "meta.get": "read GET /meta" } };

test.each(Object.keys(RELEASED))(
  "%s has the routes of release 0.1.0, and knows each one's name and type there",
  (preset) => {
    const former = Object.entries(operationsOf(PRESETS[preset])).map(
      ([name, { type = "read", match, formerly }]) => [
        formerly?.name ?? name,
        [formerly?.type ?? type, match?.replace("HEAD", "GET")].filter(Boolean).join(" "),
      ],
    );
    expect(new Set(former.map(String))).toEqual(
      new Set(Object.entries({ ...RELEASED[preset], ...ADDED[preset] }).map(String)),
    );
  },
);

/** A preset, what the call was there in release 0.1.0, its type now, and the call. */
const CHANGED = [
  ["github", "pulls.createReview", "write", "merge", "POST /repos/a/b/pulls/1/reviews", { event: "APPROVE" }],
  [
    "github",
    "repos.createCommitStatus",
    "write",
    "merge",
    "POST /repos/a/b/statuses/c",
    { state: "success" },
  ],
  ["github", "git.updateRef", "write", "delete", "PATCH /repos/a/b/git/refs/heads/c", { force: true }],
  ["github", "repos.read", "read", "read_secret", "GET /repos/a/b/secret-scanning/alerts"],
  ["github", "mutation.deleteEnvironment", "write", "delete", ...mutation("deleteEnvironment")],
  ["stripe", "invoices.create", "write", "transfer_funds", "POST /v1/invoices", "auto_advance=true"],
  [
    "stripe",
    "invoices.update",
    "write",
    "transfer_funds",
    "POST /v1/invoices/in_1",
    "automatically_finalizes_at=1",
  ],
  ["stripe", "payouts.cancel", "write", "transfer_funds", "POST /v1/payouts/po_1/cancel", "expand[]=x"],
  ["stripe", "read", "read", "read_secret", "GET /v1/apps/secrets/find"],
  ["openai", "responses.create", "generate", "delegate", "POST /responses", { tools: [{ type: "mcp" }] }],
];
const ALL = '{ id: all, operations: ["*"], decision: ALLOW }';

describe.each(CHANGED)(
  "%s: what was %s, a %s, and is now a %s",
  (preset, name, type, typeNow, line, body) => {
    function decision(more, own) {
      const operations = `operations: { ${name}: ${own} }`;
      const keys = !own ? "" : name.startsWith("mutation.") ? `graphql: { ${operations} }` : operations;
      const policy = load(`{ preset: ${preset}, ${keys} }`, more);
      const { subjects } = read(policy, line, body);
      expect(subjects[0].type).toBe(typeNow);
      return decide(policy, "up", subjects, { agent: { id: "a", roles: [] }, count: 1, now: 0 }).decision;
    }

    test("is restricted by the rules for its old name and type", () => {
      expect(decision(`rules: [${ALL}]`)).toBe("ALLOW");
      for (const selector of [
        `operations: [up.${name}]`,
        `operations: ["*"], types: [${type}]`,
        `operations: ["*"], when: operation == "up.${name}"`,
      ])
        for (const verdict of ["BLOCK", "REQUIRE_APPROVAL"])
          expect(decision(`rules: [${ALL}, { id: old, ${selector}, decision: ${verdict} }]`), selector).toBe(
            verdict,
          );
    });

    test("is not allowed by a rule for its old type, or by one that leaves out its old name", () => {
      for (const selector of [`types: [${type}]`, `when: operation != "up.${name}"`])
        expect(
          decision(`rules: [{ id: old, operations: ["*"], ${selector}, decision: ALLOW }]`),
          selector,
        ).toBe("BLOCK");
    });

    test("keeps the risk that the policy gave it", () => {
      expect(decision(`rules: [${ALL}]\nrisk: { base: { ${type}: 70 } }`)).toBe("REQUIRE_APPROVAL");
      expect(decision(`rules: [${ALL}]`, "{ sensitivity: 70 }")).toBe("REQUIRE_APPROVAL");
    });
  },
);

test("a split-off operation takes on the type, checks and hidden members that the policy gave the whole", () => {
  const policy = load(
    "{ preset: stripe, operations: { invoices.create: { type: billing, required: [customer], hide: [customer_email] } } }",
    `rules: [${ALL}, { id: own, operations: ["*"], types: [billing], decision: BLOCK }]`,
  );
  expect(read(policy, "POST /v1/invoices", "auto_advance=true").refused).toBe("bad_request");
  const [subject] = read(policy, "POST /v1/invoices", "auto_advance=true&customer=c").subjects;
  expect(policy.rulesFor(subject).map(({ id }) => id)).toEqual(["all", "own"]);
  expect(policy.declared(subject.operation).hide).toEqual([["customer_email"]]);
});

test("a policy's own operation stays its own when the preset gains one of that name", () => {
  const policy = load("{ preset: stripe, operations: { secrets.read: { match: POST /v1/vault } } }");
  expect(read(policy, "POST /v1/vault").subjects[0]).toMatchObject({
    operation: "up.secrets.read",
    type: "write",
  });
});

test("an upstream's own header lists beat the defaults that came later", () => {
  const own = "{ bind: [range, x-openai-session], pass: [x-amz-acl], drop: [anthropic-version] }";
  const { headers } = load(`{ url: "https://api.example", headers: ${own} }`).upstreams.get("up").settings;
  const names = ["range", "x-openai-session", "x-amz-acl", "anthropic-version"];
  expect(names.map((name) => treatmentOf(name, headers))).toEqual(["bind", "bind", "pass", "drop"]);
});

describe("on a gateway", () => {
  const presets = ["github", "stripe", "openai"];
  const world = usePayments(
    (url) => `gateway: acme
upstreams:
${presets.map((name) => `  ${name}: { preset: ${name}, url: "${url}", credential: { secret: UPSTREAM_PAY } }`).join("\n")}
rules: [${ALL}]
budgets:
${CHANGED.map(([preset, name, type], index) => `  - { id: b${index}, operations: [${preset}.${name}], types: [${type}], calls: 1, per: 1h }`).join("\n")}`,
  );

  test.each(CHANGED)(
    "%s: the kill and the budget of %s still hold",
    async (preset, name, _type, _now, line, body) => {
      const [method, path] = line.split(" ");
      const form = { body, headers: { "content-type": "application/x-www-form-urlencoded" } };
      const send = async () =>
        (
          await world.agent.send(`/proxy/${preset}${path}`, {
            method,
            ...(typeof body === "string" ? form : { json: body }),
          })
        ).refusal;
      expect([await send(), await send()]).toEqual([undefined, "budget_exceeded"]);
      world.agent = await world.gateway.agent();
      await world.gateway.admin.must("POST", "/kills", {
        scope: `operation:${preset}.${name}`,
        reason: "test",
      });
      expect([await send(), world.upstream.received.length]).toEqual(["killed", 1]);
    },
  );
});
