import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { findGh, INSTALL_TIMEOUT, run } from "../support/programs.ts";
import { startUpstream } from "../support/upstream.ts";

const SECRET = "the-real-github-token";
const PULL = { id: "PR_7", number: 7, title: "Fix it", state: "OPEN", mergeStateStatus: "CLEAN" };

/** By the name of gh's own GraphQL operation. */
const ANSWERS = {
  UserCurrent: { viewer: { login: "acme-bot" } },
  PullRequestList: { repository: { pullRequests: { totalCount: 1, nodes: [PULL] } } },
  PullRequestByNumber: { repository: { pullRequest: PULL } },
  IssueRepositoryInfo: {
    repository: { id: "R_1", name: "web", owner: { login: "acme" }, hasIssuesEnabled: true },
  },
  IssueCreate: { createIssue: { issue: { id: "I_1", url: "https://github.example/acme/web/issues/1" } } },
};

const github = await startUpstream(({ method, url, text }, response) => {
  const json = (body, headers) =>
    response.writeHead(200, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  const { pathname, searchParams } = new URL(url, github.url);
  if (pathname === "/graphql")
    return json({ data: ANSWERS[/(?:query|mutation) (\w+)/.exec(text)?.[1]] ?? {} });
  if (method === "HEAD") return response.writeHead(404).end();
  if (pathname === "/search/issues")
    return json({ total_count: 1, items: [{ ...PULL, repository_url: `${github.url}/repos/acme/web` }] });
  if (pathname.endsWith("/ci.yml")) return json({ id: 5, path: "ci.yml", state: "active" });
  if (pathname.endsWith("/releases"))
    return json({
      id: 3,
      url: `${github.url}${pathname}/3`,
      html_url: "https://github.example/r",
      upload_url: `${github.url}${pathname}/3/assets{?name,label}`,
    });
  if (!pathname.endsWith("/issues") || method !== "GET") return json({});
  const page = Number(searchParams.get("page") ?? 1);
  json([{ number: page }], page < 2 && { link: `<${github.url}/repositories/42/issues?page=2>; rel="next"` });
});

const policy = `
gateway: acme
upstreams:
  github: { preset: github, url: "${github.url}" }
rules:
  - { id: work, operations: ["github.*"], types: [read, write], decision: ALLOW }
  - { id: merges, operations: ["github.*"], types: [merge], decision: REQUIRE_APPROVAL }
  - { id: deletes, operations: ["github.*"], types: [delete], decision: BLOCK, message: Ask a maintainer. }
`;
const gateway = await startGateway({ policy, https: true, vars: { UPSTREAM_GITHUB: SECRET } });
const approver = await gateway.person();
let [program, agent] = [];

function gh(...args) {
  const env = {
    GH_HOST: new URL(gateway.https.url).host,
    GH_ENTERPRISE_TOKEN: agent.key,
    SSL_CERT_FILE: gateway.https.certificate,
    GH_NO_UPDATE_NOTIFIER: "1",
    GH_TELEMETRY: "false",
    DO_NOT_TRACK: "1",
  };
  return run(program, args, { cwd: gateway.dir, env });
}
const output = async (...args) => {
  const { code, stdout, stderr } = await gh(...args);
  return code === 0 ? stdout.trim() : `failed: ${stderr}`;
};
const REPO = ["--repo", "acme/web"];
const mutations = () => github.received.flatMap(({ text }) => /mutation (\w+)/.exec(text)?.[1] ?? []);

beforeAll(async () => {
  program = await findGh();
}, INSTALL_TIMEOUT);
beforeEach(async () => {
  github.reset();
  agent = await gateway.agent([], { upstream: "github" });
});
afterEach(() => {
  expect(github.received.filter(({ headers }) => headers.authorization !== `Bearer ${SECRET}`)).toEqual([]);
  expect(JSON.stringify(github.received)).not.toContain(agent.key);
});
afterAll(async () => {
  await gateway.stop();
  github.close();
});

test("gh auth status finds the key good", async () => {
  expect(await output("auth", "status")).toContain("account acme-bot");
});

test("gh api pages through the gateway", async () => {
  expect(await output("api", "repos/acme/web/issues", "--paginate", "--jq", ".[].number")).toBe("1\n2");
  expect(github.received.map(({ url }) => url.split("?")[0])).toEqual(
    Array(2).fill("/repos/acme/web/issues"),
  );
});

test("gh lists pull requests and opens an issue", async () => {
  expect(await output("pr", "list", ...REPO)).toContain("Fix it");
  expect(await output("issue", "create", ...REPO, "--title", "Broken", "--body", "It is.")).toContain(
    "/issues/1",
  );
  expect(mutations()).toEqual(["IssueCreate"]);
});

test("gh searches and runs a workflow, for which it asks the server's version first", async () => {
  expect(await output("search", "issues", "comments:>5", ...REPO)).toContain("Fix it");
  expect(await output("workflow", "run", "ci.yml", "--ref", "main", ...REPO)).not.toMatch(/^failed/);
  expect(github.received.at(-1).url).toBe("/repos/acme/web/actions/workflows/5/dispatches");
});

test("only gh is told a version that the server did not give, and a server's own stays", async () => {
  expect((await agent.send("/proxy/github/meta")).text).toBe("{}");
  github.respond = (_received, response) => response.end('{"installed_version":"3.17.1"}');
  expect(JSON.parse(await output("api", "meta"))).toEqual({ installed_version: "3.17.1" });
});

test("gh shows where the policy would admit a call that the preset lacks", async () => {
  expect(await output("label", "create", "bug", ...REPO)).toContain(
    "matches POST /repos/acme/web/labels. An admin can add one under upstreams.github.operations",
  );
  expect(github.received).toEqual([]);
});

test("gh pr merge waits, and runs once after approval", async () => {
  const merge = () => gh("pr", "merge", "7", "--squash", ...REPO);
  const { stderr } = await merge();
  expect([stderr, mutations()]).toEqual([expect.stringContaining("NOT EXECUTED: Waiting for approval"), []]);
  await approver.approve(/act_\w+/.exec(stderr)[0]);
  expect([(await merge()).code, mutations()]).toEqual([0, ["PullRequestMerge"]]);
});

test("gh shows why a delete is blocked", async () => {
  expect(await output("repo", "delete", "acme/web", "--yes")).toMatch(
    /^failed: .*NOT EXECUTED.*Ask a maintainer/,
  );
  expect(github.received).toEqual([]);
});

test("gh creates a release with an asset, and sends its key nowhere else", async () => {
  writeFileSync(join(gateway.dir, "notes.json"), "not JSON");
  expect(await output("release", "create", "v1", "notes.json", "--notes", "First", ...REPO)).not.toMatch(
    /^failed/,
  );
  const writes = github.received.filter(({ method, url }) => url !== "/graphql" && /POST|PATCH/.test(method));
  expect(writes.map(({ method, url }) => `${method} ${url.split("?")[0]}`)).toEqual([
    "POST /repos/acme/web/releases",
    "POST /repos/acme/web/releases/3/assets",
    "PATCH /repos/acme/web/releases/3",
  ]);
});

test("a PUT with no body goes once, with a length of 0", async () => {
  await gh("api", "--method", "PUT", "repos/acme/web/pulls/7/update-branch");
  expect(github.received.map(({ method, headers }) => [method, headers["content-length"]])).toEqual([
    ["PUT", "0"],
  ]);
});
