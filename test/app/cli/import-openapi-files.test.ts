// Descriptions that are split over files or in Swagger 2, and operations as tools.
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { draftFromOpenApi } from "../../../src/app/cli/openapi/draft.ts";
import { connectClient, refusalOf } from "../../kernel/protocols/mcp/support/clients.ts";
import { countersign } from "../../support/cli.ts";
import { startGateway, temporaryDir } from "../../support/gateway.ts";
import { startUpstream } from "../../support/upstream.ts";

/** Writes the files into a new folder, and gives the first one's path. */
function saved(files) {
  const dir = temporaryDir();
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  return join(dir, Object.keys(files)[0]);
}

function drafted(path, options) {
  const { policy, notes } = draftFromOpenApi(path, { name: "api", gateway: "acme", ...options });
  return { ...parse(policy).upstreams.api, notes };
}

const REFUND = "{ required: [order], properties: { order: { type: string }, amount: { type: integer } } }";
const EXPECTED = {
  url: "https://shop.example/v2",
  credential: { type: "header", name: "X-Key", secret: "UPSTREAM_API" },
  headers: { bind: ["x-tenant"] },
  operations: {
    refund: {
      match: "POST /shops/{id}/refunds",
      type: "transfer_funds",
      target: "path.id",
      amount: "body.amount",
      fields: { notify: "boolean", order: "string", amount: "integer" },
    },
  },
  notes: [],
};

test("references are followed from file to file, each relative to its own, and back", () => {
  const path = saved({
    "api.yaml": `
openapi: 3.0.3
servers: [{ url: "https://shop.example/v2" }]
paths: { $ref: paths/index.yml }
components:
  securitySchemes: { key: { $ref: "shared/all of it.json#/key" } }
  schemas: { Cents: { type: integer }, Text: { type: boolean } }`,
    "paths/index.yml": '"/shops/{id}/refunds": { $ref: ./refunds.yaml }',
    "paths/refunds.yaml": `\uFEFFparameters: [{ $ref: "../shared/all%20of%20it.json#/a~1b" }]\r\npost: { $ref: "#/x-post" }\r
x-post:\r
  operationId: refund\r
  parameters: [{ name: notify, in: query, schema: { type: boolean } }]\r
  requestBody: { content: { application/json: { schema: { $ref: ../shared/refund.yaml } } } }\r\n`,
    "shared/all of it.json":
      '{"key": {"type": "apiKey", "in": "header", "name": "X-Key"}, "a/b": {"name": "X-Tenant", "in": "header"}}',
    "shared/refund.yaml": `
required: [order]
allOf: [{ $ref: refund.yaml }]
properties:
  order: { $ref: "#/components/schemas/Text" }
  amount: { $ref: "../api.yaml#/components/schemas/Cents" }
components: { schemas: { Text: { type: string } } }`,
  });
  expect(drafted(path)).toEqual(EXPECTED);
});

const SWAGGER = `
host: shop.example
basePath: /v2
securityDefinitions: { key: { type: apiKey, in: header, name: X-Key } }`;
const TENANT = "{ name: X-Tenant, in: header, type: string }";
const NOTIFY = "{ name: notify, in: query, type: boolean }";

test.each([
  [
    "in one file",
    {
      "api.yaml": `swagger: "2.0"${SWAGGER}
schemes: [http, https]
parameters: { tenant: ${TENANT}, body: { name: body, in: body, schema: { $ref: "#/definitions/Refund" } } }
definitions: { Refund: ${REFUND} }
paths:
  /shops/{id}/refunds:
    parameters: [{ $ref: "#/parameters/tenant" }, { name: notify, in: query, type: integer }]
    post: { operationId: refund, parameters: [${NOTIFY}, { $ref: "#/parameters/body" }] }`,
    },
  ],
  [
    "split over files, with its version unquoted and some nonsense",
    {
      "api.yaml": `swagger: 2.0${SWAGGER}\nconsumes: 7\npaths: { "/shops/{id}/refunds": { $ref: refunds.yaml }, /empty: null, x-note: text }`,
      "refunds.yaml":
        'post: { operationId: refund, responses: 7, parameters: [null, { $ref: "more/p.yaml#/tenant" }, { $ref: "more/p.yaml#/notify" }, { $ref: "more/p.yaml#/body" }] }',
      "more/p.yaml": `tenant: ${TENANT}\nnotify: ${NOTIFY}\nbody: { name: body, in: body, schema: { $ref: "#/definitions/Refund" } }\ndefinitions: { Refund: ${REFUND} }`,
    },
  ],
])("Swagger 2 %s gives the draft that OpenAPI 3 does", (_name, files) => {
  expect(drafted(saved(files))).toEqual(EXPECTED);
});

test.each([
  ["{ type: basic }", { type: "basic" }],
  [
    '{ type: oauth2, flow: application, tokenUrl: "https://shop.example/token" }',
    { type: "oauth_client_credentials", token_url: "https://shop.example/token" },
  ],
])("Swagger 2's forms and its scheme %s are read", (scheme, credential) => {
  const text = `
swagger: "2.0"
host: shop.example
securityDefinitions: { one: ${scheme} }
paths: { /pay: { post: { operationId: pay, parameters: [{ name: amount, in: formData, type: integer }] } } }`;
  const forms = [
    text,
    `${text}\nconsumes: [application/x-www-form-urlencoded]`,
    `${text}\nconsumes: [application/json]`,
  ];
  for (const form of forms)
    expect(drafted(saved({ "api.yaml": form }))).toMatchObject({
      credential,
      operations: { pay: { encoding: "form", amount: "body.amount" } },
    });
});

const referring = (...references) => `
openapi: 3.1.0
servers: [{ url: "https://shop.example" }]
paths:
  /own: { get: { operationId: own } }
${references.map((reference, index) => `  /p${index}: { $ref: "${reference}" }`).join("\n")}`;
const OTHER = "get: { operationId: other }";

test("a reference reaches no server, and no file outside the description's folder or hidden in it", async () => {
  const server = await startUpstream((_, response) => response.end(OTHER));
  onTestFinished(server.close);
  const path = saved({
    "spec/api.yaml": "",
    "other.yaml": OTHER,
    "spec-2/other.yaml": OTHER,
    "spec/.private/other.yaml": OTHER,
    "spec/other.txt": OTHER,
    "spec/folder.yaml/a": "",
  });
  const outside = join(path, "../../other.yaml");
  symlinkSync(outside, join(path, "../link.yaml"));
  const causes = {
    [`${server.url}/other.yaml`]: "nothing is fetched",
    [`${server.url.slice("http:".length)}/other.yaml`]: "nothing is fetched",
    "file:other.yaml": "nothing is fetched",
    "../other.yaml": "--root",
    "%2e%2e/other.yaml": "--root",
    "../spec-2/other.yaml": "--root",
    [outside]: "--root",
    "link.yaml": "--root",
    ".private/other.yaml": "hidden",
    "other.txt": "only .json",
    "folder.yaml": "not a file",
    "gone.yaml": "no such file",
    "#/gone": "leads nowhere",
  };
  writeFileSync(path, referring(...Object.keys(causes)));
  const { code, stdout, stderr } = await countersign(["import", "openapi", path, "--secret", "UPSTREAM_API"]);
  expect([code, Object.keys(parse(stdout).upstreams.api.operations), server.received]).toEqual([
    0,
    ["own"],
    [],
  ]);
  expect(stderr.trimEnd().split("\n")).toEqual(
    Object.values(causes).map((cause) => expect.stringContaining(cause)),
  );
});

test("--root lets it read a folder that several descriptions share", async () => {
  const path = saved({ "v1/api.yaml": referring("../common/other.yaml"), "common/other.yaml": OTHER });
  const { stdout } = await countersign(["import", "openapi", path, "--root", join(path, "../..")]);
  expect(Object.keys(parse(stdout).upstreams.api.operations)).toEqual(["own", "other"]);
});

test("a file that cannot be parsed, and references that leave nothing to import, are named", () => {
  expect(() => drafted(saved({ "api.yaml": referring("bad.yaml"), "bad.yaml": "a: [" }))).toThrow(
    /bad.yaml is not JSON or YAML/,
  );
  const empty = saved({ "api.yaml": "openapi: 3.0.0\npaths: { $ref: ../paths.yaml }" });
  expect(() => drafted(empty, { url: "https://shop.example" })).toThrow(/no operations.*paths.yaml.*--root/s);
  expect(drafted(saved({ "api.yaml": referring("#/paths/~1p0") })).notes).toContain(
    "Some references only lead to each other.",
  );
});

const PETS = `
swagger: "2.0"
host: pets.example
securityDefinitions: { key: { type: apiKey, in: header, name: X-Key } }
definitions:
  Pet:
    required: [name, id]
    properties:
      id: { type: integer, readOnly: true }
      name: { type: string, description: "What it\\u200B is called" }
      kind: { type: string, enum: [cat, dog] }
      mother: { $ref: "#/definitions/Pet" }
paths:
  /pets:
    get:
      operationId: pets.find
      summary: Find pets
      description: By their tags.
      parameters:
        - { name: tags, in: query, type: array, items: { type: string }, required: true }
        - { name: kind, in: query, type: array, items: { type: string }, collectionFormat: multi }
        - { name: X-Key, in: header, type: string, required: true }
    put: { operationId: replaceAll, parameters: [{ name: all, in: body, schema: { type: array } }] }
    patch: { operationId: scoped, parameters: [{ name: X-Tenant, in: header, type: string, required: true }] }
  /pets/{pet.id}:
    parameters: [{ name: pet.id, in: path, type: integer, required: true }]
    put:
      operationId: pets.update
      parameters:
        - { name: dry_run, in: query, type: boolean }
        - { name: pet, in: body, required: true, schema: { $ref: "#/definitions/Pet" } }
    delete: { operationId: pets.remove, parameters: [{ name: why, in: body, schema: { properties: { reason: { type: string } } } }] }
    post: { operationId: photo, consumes: [multipart/form-data], parameters: [{ name: file, in: formData, type: file }] }`;

async function served(policy) {
  const rules = '\nrules: [{ id: all, operations: ["api.*"], decision: ALLOW }]';
  const gateway = await startGateway({
    policy: policy + rules,
    vars: { UPSTREAM_API: "api_secret_0123456789" },
  });
  onTestFinished(gateway.stop);
  const world = { gateway, closers: [], agent: await gateway.agent() };
  const client = await connectClient(world, "sdk 1.x", "/gate/mcp");
  onTestFinished(() => client.close());
  return client;
}

test("with --tools, an MCP client can list and call the operations, and each argument goes where the service takes it", async () => {
  const service = await startUpstream();
  onTestFinished(service.close);
  const { stdout, stderr } = await countersign([
    "import",
    "openapi",
    saved({ "api.yaml": PETS }),
    "--tools",
    "--gateway",
    "acme",
    "--url",
    service.url,
  ]);
  expect(stderr.trimEnd().split("\n")).toEqual([
    "replaceAll is not a tool: its body is not a JSON object or a form.",
    "scoped is not a tool: it needs the header x-tenant.",
    "photo is not a tool: its body is not a JSON object or a form.",
  ]);
  const client = await served(stdout);
  const [find, update, ...others] = (await client.listTools()).tools;
  expect(find).toMatchObject({
    name: "api__pets_find",
    description: "Find pets. By their tags.",
    inputSchema: {
      required: ["tags"],
      properties: {
        tags: { type: "string", description: "Separate several with commas." },
        kind: { type: "array" },
      },
    },
  });
  const { properties, required } = update.inputSchema;
  expect([Object.keys(properties), required, others.length]).toEqual([
    ["pet_id", "name", "kind", "mother", "dry_run"],
    ["pet_id", "name"],
    1,
  ]);
  expect(properties).toMatchObject({
    name: { description: "What it<U+200B> is called" },
    kind: { enum: ["cat", "dog"] },
    mother: { properties: { kind: { type: "string" } } },
  });

  await client.call("api__pets_find", { tags: "a,b", kind: ["cat", "dog"] });
  await client.call("api__pets_update", { pet_id: 7, name: "Rex", dry_run: true });
  await client.call("api__pets_remove", { pet_id: 7, reason: "Sold" });
  expect(refusalOf(await client.call("api__pets_update", { pet_id: 7 })).code).toBe("bad_request");
  expect(service.received.map(({ method, url, text }) => `${method} ${url} ${text}`)).toEqual([
    "GET /pets?tags=a%2Cb&kind=cat&kind=dog ",
    'PUT /pets/7?dry_run=true {"name":"Rex"}',
    'DELETE /pets/7 {"reason":"Sold"}',
  ]);
});

test("GitHub's operations on issues and pull requests become tools that the official client takes", async () => {
  const service = await startUpstream();
  onTestFinished(service.close);
  const path = createRequire(import.meta.url).resolve("@octokit/openapi/generated/api.github.com.json");
  const options = {
    name: "api",
    gateway: "acme",
    url: service.url,
    secret: "UPSTREAM_API",
    tag: ["issues", "pulls"],
    tools: true,
  };
  const { policy, operations, notes } = draftFromOpenApi(path, options);
  const client = await served(policy);
  const { tools } = await client.listTools();
  expect([tools.length, tools.length > 60]).toEqual([operations - notes.length, true]);
  expect(tools.find(({ name }) => name === "api__issues_create").inputSchema).toMatchObject({
    required: ["owner", "repo", "title"],
    properties: { title: { type: "string" }, labels: { type: "array" } },
  });
  await client.call("api__issues_create", { owner: "acme", repo: "web", title: "Broken" });
  expect(service.received).toMatchObject([{ url: "/repos/acme/web/issues", text: '{"title":"Broken"}' }]);
});
