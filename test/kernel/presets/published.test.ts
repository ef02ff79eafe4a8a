// Each preset against what its service publishes: GitHub's OpenAPI description and GraphQL schema, and the others' SDKs.
// An operation whose description sounds grave may be a plain write only if it is excused here, with the reason.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PRESETS } from "../../../src/kernel/model/policy/presets/index.ts";
import { load, mutation, read } from "./support.ts";

const MODULES = join(import.meta.dirname, "../../../node_modules");
const source = (path) => readFileSync(join(MODULES, path), "utf8");
const policies = Object.fromEntries(Object.keys(PRESETS).map((name) => [name, load(`{ preset: ${name} }`)]));

/** Null for a request that no operation describes, which is blocked. */
function typeOf(preset, line, body) {
  const described = read(policies[preset], line, body);
  if (described.refused) throw new Error(`${line}: ${described.detail}`);
  return described.subjects[0].known ? described.subjects[0].type : null;
}

const GRAVE =
  /\b(delet|remov|destroy|revok|void|cancel|archiv|retir|forc|pay(s|out|outs)?\b|charge|refund|transfer|collect|sponsorship|permission|role|admin|access|invit|protect|ruleset|bypass|visibility|public\b|secret|merg|approv)/i;
const words = (name) => name.replace(/([a-z])([A-Z])/g, "$1 $2").replaceAll("_", " ");
const firstSentence = (text) =>
  text
    .replace(/\]\(.*?\)|\s*\n\s*\*?/g, " ")
    .trim()
    .split(/\.(\s|$)/)[0];

/** `operations` are `{name, type, text}`. An excuse that is no longer needed fails too. */
function expectNoGraveWrite(operations, least, excuses) {
  expect(operations.filter(({ type }) => type).length).toBeGreaterThanOrEqual(least);
  const grave = operations.filter(
    ({ name, type, text }) => type === "write" && GRAVE.test(`${words(name)} ${text}`),
  );
  const excused = Object.values(excuses).flatMap((names) => names.split(/\s+/));
  expect(grave.filter(({ name }) => !excused.includes(name))).toEqual([]);
  expect(excused.filter((name) => !grave.some((one) => one.name === name))).toEqual([]);
}

/** The methods of a generated SDK: its comment, and a request that the pattern finds in its code. */
function sdkMethods(preset, files, request) {
  return globSync(files, { cwd: MODULES }).flatMap((file) =>
    [
      ...source(file).matchAll(
        /(?:\/\*\*((?:(?!\*\/).)*)\*\/)?\n {4}(?:async )?(\w+)\([^\n]*\{\n(.*?)\n {4}\}/gs,
      ),
    ].flatMap(([, comment = "", name, code]) => {
      const [, method, path] = request.exec(code) ?? [];
      if (!method) return [];
      const line = `${method.toUpperCase()} ${path.replace(/\$\{.*?\}/g, "ID")}`;
      const resource = file.split("/").at(-1).replace(".js", "");
      return {
        name: `${resource}.${name}`,
        file,
        line,
        text: firstSentence(comment),
        type: typeOf(preset, line),
      };
    }),
  );
}

describe("github", () => {
  const openapi = JSON.parse(source("@octokit/openapi/generated/api.github.com.json"));
  const rest = Object.entries(openapi.paths).flatMap(([path, item]) =>
    Object.entries(item).map(([method, { operationId: name, summary, responses }]) => {
      const line = `${method.toUpperCase()} ${path.replace(/\{.*?\}/g, "ID")}`;
      const reply = responses[200]?.content?.["application/json"]?.schema;
      return { name, line, text: `${method} ${summary}`, reply, type: typeOf("github", line) };
    }),
  );
  const schema = JSON.parse(source("@octokit/graphql-schema/schema.json"));
  const types = new Map((schema.data ?? schema).__schema.types.map((type) => [type.name, type]));
  const mutations = types.get("Mutation").fields.map(({ name, description, args }) => {
    const inputs = types.get(args[0].type.ofType.name).inputFields.map((field) => words(field.name));
    return { name, text: `${description} ${inputs}`, type: typeOf("github", ...mutation(name)) };
  });

  test("no grave REST operation is a plain write", () => {
    expectNoGraveWrite(rest, 400, {
      "It can be put back, or run again": "issues/remove-label actions/cancel-workflow-run",
    });
  });

  test("no grave mutation is a plain write", () => {
    expectNoGraveWrite(mutations, 250, {
      "It takes off a mark or a link, which can be put back": `archiveProjectV2Item archivePullRequest
        unarchivePullRequest removeAssigneesFromAssignable removeBlockedBy removeCloseIssueReferences
        removeLabelsFromLabelable removeReaction removeRelatesTo removeStar removeSubIssue removeUpvote
        unlinkRepositoryFromProject updateProjectCard`,
      "It makes something new, and changes nobody's access to what there is": `cloneProject cloneTemplateRepository
        createIssueField createMigrationSource createRepository importProject publishSponsorsTier
        startOrganizationMigration startRepositoryMigration`,
      "It merges nothing into the base branch": `dequeuePullRequest disablePullRequestAutoMerge revertPullRequest
        updatePullRequestBranch`,
      "It is a preference or a label": `setIssueStatus updateIssueField updatePatreonSponsorability
        updateSponsorshipPreferences updateTeamReviewAssignment`,
    });
  });

  test("every mutation that deletes is a delete, or changes permissions as its REST twin does", () => {
    const others = mutations.filter(({ name, type }) => name.startsWith("delete") && type !== "delete");
    expect(others.map(({ name, type }) => `${name} ${type}`)).toEqual(
      [
        "BranchProtectionRule",
        "IpAllowListEntry",
        "RepositoryCustomProperty",
        "RepositoryRuleset",
        "VerifiableDomain",
      ].map((name) => `delete${name} change_permissions`),
    );
  });

  test.each([
    ["deleteRef", "DELETE /repos/a/b/git/refs/heads/c"],
    ["deleteIssueComment", "DELETE /repos/a/b/issues/comments/1"],
    ["updateRefs", "PATCH /repos/a/b/git/refs/heads/c", { force: true }],
    ["updateTeamsRepository", "PUT /repos/a/b/collaborators/c"],
    ["deleteRepositoryRuleset", "DELETE /repos/a/b/branches/c/protection"],
    ["submitPullRequestReview", "POST /repos/a/b/pulls/1/reviews", { event: "APPROVE" }],
    ["createCheckRun", "POST /repos/a/b/statuses/c"],
    ["updateIssueComment", "PATCH /repos/a/b/issues/comments/1"],
    ["addPullRequestReviewThread", "POST /repos/a/b/pulls/1/comments"],
    ["createIssue", "POST /repos/a/b/issues"],
  ])("%s has the type of %s", (name, line, body) => {
    expect(typeOf("github", ...mutation(name))).toBe(typeOf("github", line, body));
  });

  test("no plain read has a secret in its reply", () => {
    const hasSecret = (schema = {}) =>
      schema.$ref
        ? hasSecret(openapi.components.schemas[schema.$ref.split("/").at(-1)])
        : Object.keys(schema.properties ?? {}).some((name) => /^(secret|token|password|pem)$/.test(name)) ||
          (schema.items !== undefined && hasSecret(schema.items));
    const reads = rest.filter(({ type, reply }) => type && hasSecret(reply));
    expect(Object.fromEntries(reads.map(({ name, type }) => [name, type]))).toEqual({
      "secret-scanning/get-alert": "read_secret",
      "secret-scanning/list-alerts-for-org": "read_secret",
      "secret-scanning/list-alerts-for-repo": "read_secret",
      // GitHub gives a webhook's secret as asterisks.
      "orgs/get-webhook-config-for-org": "read",
      "repos/get-webhook-config-for-repo": "read",
    });
  });
});

describe("stripe", () => {
  const methods = sdkMethods(
    "stripe",
    "stripe/esm/resources/**/*.js",
    /_makeRequest\('(\w+)', [`'](.*?)[`']/,
  );

  test("no grave method is a plain write", () => {
    expectNoGraveWrite(methods, 300, {});
  });

  test("no parameter makes a plain write move money", () => {
    const MOVES = /^(amount|balance|confirm|capture|auto_advance|automatically_finalizes_at)$/;
    const tried = methods
      .filter(({ type }) => type === "write")
      .flatMap(({ name, file, line }) => {
        const verb = name.replace(/.*\.(.)/, (_, letter) => letter.toUpperCase());
        const declared = new RegExp(`\\n( *)(?:export )?interface \\w+${verb}Params \\{\\n.*?\\n\\1\\}`, "s");
        const [parameters] = declared.exec(source(file.replace(".js", ".d.ts")));
        const names = [...parameters.matchAll(/^ +(\w+)\??:/gm)].map(([, one]) => one);
        return names.filter((one) => MOVES.test(one)).map((one) => [one, typeOf("stripe", line, `${one}=1`)]);
      });
    expect(tried).toContainEqual(["auto_advance", "transfer_funds"]);
    expect(tried.filter(([, type]) => type !== "transfer_funds")).toEqual([]);
  });

  test("what Stripe leaves out of a card for security is no plain read, by whatever way it is expanded", () => {
    const card = source("stripe/esm/resources/Issuing/Cards.d.ts");
    const withheld = [...card.matchAll(/For security reasons.*\n.*\n +(\w+)\??:/g)].map(([, name]) => name);
    expect(withheld).toEqual(["cvc", "number"]);
    for (const name of withheld)
      for (const url of [
        `/v1/issuing/cards/ic_1?expand[]=${name}`,
        `/v1/issuing/cards/ic_1?expand=${name}`,
        `/v1/issuing/authorizations?expand[0]=data.x&expand[7]=data.card.${name}`,
        `/v1/balance_transactions/txn_1?expand[0]=source.card.${name}`,
      ])
        expect(typeOf("stripe", `GET ${url}`), url).toBe("read_secret");
    expect(typeOf("stripe", "GET /v1/issuing/cards/ic_1?expand[]=cardholder")).toBe("read");
  });

  test("nor is an app's secret", () => {
    const reads = methods.filter(({ name, line }) => name.startsWith("Secrets.") && line.startsWith("GET"));
    expect(reads.map(({ type }) => type)).toEqual(["read_secret", "read_secret"]);
  });
});

describe("openai", () => {
  test("no grave method is a plain write", () => {
    const request = /_client\s*\.(get|post|delete)(?:APIList)?\((?:\(0, path_1\.path\) )?[`'](.*?)[`']/;
    expectNoGraveWrite(sdkMethods("openai", "openai/resources/**/*.js", request), 15, {});
  });

  const mcp = { type: "mcp", server_url: "https://tools.example" };
  test.each([
    [{ tools: [{ type: "function" }, mcp] }, "delegate"],
    [{ tools: null, input: [{ role: "user" }, { type: "additional_tools", tools: [mcp] }] }, "delegate"],
    [{ prompt: { id: "pmpt_1" } }, "delegate"],
    [{ tools: [{ type: "function", name: "mcp" }], input: "mcp", prompt: null }, "generate"],
    [{ input: [{ role: "user", content: "Hello" }] }, "generate"],
  ])("a response with %j is a %s", (body, type) => {
    expect(typeOf("openai", "POST /responses", body)).toBe(type);
  });
});

test("slack: no grave method is a plain write, and only a look is a read", () => {
  const documented = /\/\*\*\s*\*\s*@description ((?:(?!\*\/).)*?)@see[^\n]*`([\w.]+)`/gs;
  const methods = [...source("@slack/web-api/dist/methods.d.ts").matchAll(documented)].map(
    ([, text, name]) => ({
      name,
      text: firstSentence(text),
      type: typeOf("slack", `POST /${name}`),
    }),
  );
  expectNoGraveWrite(methods, 55, {
    "It can be put back": "pins.remove reactions.remove",
    "It makes something new": "conversations.create",
  });
  const looks = /^(check|find|get|list|retriev|search|fetch|return)/i;
  expect(methods.filter(({ type, text }) => type === "read" && !looks.test(text))).toEqual([]);
});

test("resend: no grave method is a plain write", () => {
  const request = /async (\w+)\((?:(?!async ).)*?resend\.(post|put|patch|delete)\([`"](.*?)[`"]/gs;
  const methods = [...source("resend/dist/index.mjs").matchAll(request)].map(([, verb, method, path]) => {
    const line = `${method.toUpperCase()} ${path.replace(/\$\{.*?\}/g, "ID")}`;
    const name = `${path.split("/")[1]}.${verb}`;
    return {
      name,
      text: method + (/api-keys|webhooks|domains/.test(path) ? " access" : ""),
      type: typeOf("resend", line, { to: "a@acme.example" }),
    };
  });
  expectNoGraveWrite(methods, 15, { "Nothing has been sent, and it can be scheduled anew": "emails.cancel" });
});
