import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { draftFromOpenApi } from "../../../src/app/cli/openapi/draft.ts";
import { matchOperation } from "../../../src/kernel/protocols/http/path.ts";
import { countersign } from "../../support/cli.ts";
import { temporaryDir } from "../../support/gateway.ts";
import { loadPolicy } from "../../support/policy.ts";

const SHOP = join(import.meta.dirname, "shop.openapi.yaml");
const shop = readFileSync(SHOP, "utf8");
const dir = temporaryDir();
afterAll(() => rmSync(dir, { recursive: true }));

function draft(text, options = {}) {
  writeFileSync(join(dir, "api"), text);
  return draftFromOpenApi(join(dir, "api"), { name: "api", gateway: "acme", ...options });
}

test("the command drafts an upstream, and says what it left out", async () => {
  const { code, stdout, stderr } = await countersign(["import", "openapi", SHOP, "--name", "shop"]);
  const order = { target: 'path["order-id"]' };
  expect([code, parse(stdout).upstreams.shop]).toEqual([
    0,
    {
      url: "https://eu.shop.example/v2",
      credential: { type: "header", name: "X-Shop-Key", secret: "UPSTREAM_SHOP" },
      headers: { bind: ["x-tenant"] },
      operations: {
        "orders.get": {
          match: "GET /orders/{order-id}",
          type: "read",
          description: "Read an order",
          ...order,
          fields: { expand: "list" },
        },
        "delete_orders_order-id": { match: "DELETE /orders/{order-id}", type: "delete", ...order },
        createRefund: {
          match: "POST /refunds",
          type: "transfer_funds",
          description: "Refund: all or part",
          amount: "body.amount",
          encoding: "form",
          fields: { order: "string", amount: "integer", notify: "boolean" },
        },
      },
    },
  ]);
  expect(stderr.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/orders\/\{id\}.*same requests as orders.get/),
    expect.stringMatching(/search.*no query/),
    expect.stringMatching(/other.yaml/),
  ]);
  expect(loadPolicy(stdout).rules).toEqual([]);
});

test("JSON, a byte-order mark and CRLF give the same draft", () => {
  const json = JSON.stringify(parse(shop), null, 2);
  for (const text of [json, `\uFEFF${json}`, `\uFEFF${shop.replaceAll("\n", "\r\n")}`])
    expect(draft(text)).toEqual(draft(shop));
});

test("a tag narrows the draft", () => {
  expect(draft(shop, { tag: ["orders"] }).operations).toBe(2);
});

test.each([
  ["swagger: '1.2'", {}, "nor Swagger 2"],
  ["swagger: '2.0'", {}, "--url"],
  [shop, { root: "/no/such/folder" }, "not a folder"],
  ["a: b", {}, "not an OpenAPI 3 document"],
  ['{"openapi": ', {}, "not JSON or YAML"],
  ["openapi: 3.0.0\nservers: [{ url: /v1 }]", {}, "--url"],
  ["openapi: 3.0.0\npaths: 7", { url: "https://a.example" }, "no operations"],
  [shop, { secret: "SIGNING_KEY" }, "UPSTREAM_"],
])("bad input is refused with its cause (%#)", (text, options, words) => {
  expect(() => draft(text, options)).toThrow(words);
});

test("GitHub's whole API loads, and each of its routes finds its own operation", () => {
  const path = createRequire(import.meta.url).resolve("@octokit/openapi/generated/api.github.com.json");
  const { policy, operations, notes } = draftFromOpenApi(path, {
    name: "gh",
    gateway: "acme",
    secret: "UPSTREAM_GH",
  });
  expect([operations > 1000, notes]).toEqual([true, [expect.stringContaining("uploads.github.com")]]);
  const upstream = loadPolicy(policy).upstreams.get("gh");
  const lost = Object.entries(upstream.settings.operations).filter(([name, { match }]) => {
    const [method, route] = match
      .replace(/\{[^}]*\*\}/, "x1%2Fx2")
      .replace(/\{[^}]*\}/g, "x1")
      .split(" ");
    return matchOperation(upstream, method, route)?.route?.value.name !== `gh.${name}`;
  });
  expect(lost.map(([name]) => name)).toEqual([]);
});
