import { randomBytes } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeEach, expect, test } from "vitest";
import { countersign } from "../support/cli.ts";
import { startGateway, temporaryDir } from "../support/gateway.ts";
import { run } from "../support/programs.ts";
import { startGitServer } from "./support/git-server.ts";

const SECRET = "the-real-git-token";
const ZEROS = "0".repeat(40);
const root = temporaryDir();
const server = await startGitServer(root, SECRET);
const example = readFileSync(join(import.meta.dirname, "../../examples/policies/git.yaml"), "utf8");
const policy = example.replace("https://github.com", server.url);
const gateway = await startGateway({ policy, https: true, vars: { UPSTREAM_GIT: SECRET } });
const approver = await gateway.person();
const [bare, work] = [join(root, "acme", "web.git"), join(root, "work")];
let agent = null;

const env = {
  HOME: root,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_TERMINAL_PROMPT: "0",
  GIT_SSL_CAINFO: gateway.https.certificate,
};
const AUTHOR = ["-c", "user.name=Agent", "-c", "user.email=agent@acme.example"];
const gitIn = (cwd, ...args) => run("git", [...AUTHOR, ...args], { cwd, env });
const git = (...args) => gitIn(work, ...args);

async function must(cwd, ...args) {
  const { code, stdout, stderr } = await gitIn(cwd, ...args);
  if (code !== 0) throw new Error(`git ${args.join(" ")} failed: ${stderr}`);
  return stdout.trim();
}

async function commit(content = randomBytes(8)) {
  writeFileSync(join(work, "file"), content);
  await must(work, "add", "file");
  await must(work, "commit", "-m", "Change the file");
  return must(work, "rev-parse", "HEAD");
}

const remote = (name, key = agent.key) =>
  `${gateway.https.url.replace("//", `//agent:${key}@`)}/proxy/git/${name}`;
const onServer = (ref) => must(bare, "for-each-ref", "--format=%(objectname)", ref);
const pushesReceived = () =>
  server.received.filter(({ url, body }) => url.endsWith("/git-receive-pack") && body.length > 4);
const actionIn = ({ stderr }) => /act_\w+/.exec(stderr)[0];
const lastPush = async () =>
  (await gateway.ledger()).receipts.findLast(
    (one) => one.requester === agent.id && one.operation === "git.push",
  );

beforeEach(async () => {
  agent = await gateway.agent(["coder"]);
  server.reset();
  for (const folder of [bare, work]) rmSync(folder, { recursive: true, force: true });
  await must(root, "init", "--bare", "-b", "main", bare);
  await must(root, "init", "-b", "main", work);
  await commit();
  await must(work, "push", bare, "main", "main:old");
  await must(work, "remote", "add", "origin", remote("acme/web.git"));
});
afterEach(() => {
  const sent = server.received.map(({ url, headers, text }) => JSON.stringify([url, headers, text])).join();
  expect([sent.includes(agent.key), sent.includes(btoa(`agent:${agent.key}`))]).toEqual([false, false]);
});
afterAll(async () => {
  await gateway.stop();
  server.close();
  rmSync(root, { recursive: true });
});

test.each([2, 0])("clone and fetch work in protocol version %i", async (version) => {
  const copy = join(root, `copy-${version}`);
  const setting = ["-c", `protocol.version=${version}`];
  // So many tags that git compresses its request.
  const tags = Array.from(
    { length: 40 },
    (_, index) => `commit refs/tags/v${index}
committer A <a@acme.example> ${index} +0000\ndata 0\n`,
  );
  await run("git", ["fast-import"], { cwd: bare, env, input: tags.join("\n") });
  await must(root, ...setting, "clone", remote("acme/web"), copy);
  const head = await commit();
  await must(work, "push", bare, "main");
  await must(copy, ...setting, "pull", "--ff-only");
  expect(await must(copy, "rev-parse", "HEAD")).toBe(head);
  expect(server.received[0].headers["git-protocol"]).toBe(version === 2 ? "version=2" : undefined);
  expect(server.received.some(({ headers }) => headers["content-encoding"] === "gzip")).toBe(true);
});

test("with a credential helper and insteadOf, a URL needs neither the key nor /proxy", async () => {
  const { url } = gateway.https;
  const settings = [
    `url.${url}/proxy/git/.insteadOf=${url}/`,
    `credential.${url}.helper=!f() { echo username=agent; echo password=${agent.key}; }; f`,
  ].flatMap((setting) => ["-c", setting]);
  expect(await must(work, ...settings, "ls-remote", `${url}/acme/web.git`)).toContain("refs/heads/old");
});

test("a push to another branch runs at once, also from a shallow clone and over a mebibyte", async () => {
  await commit();
  await must(work, "push", bare, "main");
  rmSync(work, { recursive: true });
  await must(root, "clone", "--depth", "1", remote("acme/web.git"), work);
  const head = await commit(randomBytes(3 * 1024 * 1024));
  await must(work, "push", "origin", "main:refs/heads/topic/naïve");
  expect([await onServer("refs/heads/topic/naïve"), pushesReceived().length]).toEqual([head, 1]);
  await expect
    .poll(lastPush)
    .toMatchObject({ execution_status: "succeeded", verification_status: "verified" });
});

test.each([
  ["small", 8],
  ["large", 2 * 1024 * 1024],
])("a %s push to main waits, its approver sees the refs, and the same push then runs", async (_, size) => {
  const [old, head] = [await onServer("refs/heads/main"), await commit(randomBytes(size))];
  const waiting = await git("push", "origin", "main");
  expect(waiting.stderr).toMatch(
    /remote: NOT EXECUTED: Waiting for approval.*\[remote rejected\] main -> main/s,
  );
  expect(waiting.stderr).toContain(`${gateway.https.url}/gate/console`);
  expect([waiting.code, pushesReceived()]).toEqual([1, []]);

  const id = actionIn(waiting);
  const { summary, action, request } = await approver.action(id);
  expect([summary, action.parameters.body.refs, request.body_base64]).toEqual([
    "Push to acme/web: refs/heads/main",
    [{ name: "refs/heads/main", old, new: head }],
    undefined,
  ]);
  await approver.approve(id);
  await must(work, "push", "origin", "main");
  expect([await onServer("refs/heads/main"), pushesReceived().length]).toEqual([head, 1]);
});

test("an approval covers no other commit, and a denial is told in git's own output", async () => {
  await commit();
  await approver.approve(actionIn(await git("push", "origin", "main")));
  await commit();
  await approver.deny(actionIn(await git("push", "origin", "main")), "Not on a Friday.");
  expect((await git("push", "origin", "main")).stderr).toMatch(/remote: NOT EXECUTED.*Not on a Friday/);
  expect(pushesReceived()).toEqual([]);
});

test("deleting a branch waits, and holds back the other refs of its push", async () => {
  const head = await onServer("refs/heads/old");
  const push = () => git("push", "origin", ":old", "main:new");
  const id = actionIn(await push());
  const { stdout } = await countersign(["actions", "show", id], { gateway, as: approver });
  expect(stdout).toContain("Push to acme/web: delete refs/heads/old, refs/heads/new");
  expect([stdout.includes(ZEROS), pushesReceived()]).toEqual([true, []]);
  await approver.approve(id);
  expect([(await push()).code, await onServer("refs/heads/old"), await onServer("refs/heads/new")]).toEqual([
    0,
    "",
    head,
  ]);
});

test("a push that asks to be held goes on by itself once it is approved", async () => {
  const head = await commit();
  const pushing = git("-c", "http.extraHeader=Prefer: wait=45", "push", "origin", "main");
  const pending = async () => (await agent.must("GET", "/actions?status=pending")).items;
  await expect.poll(pending).toHaveLength(1);
  await approver.approve((await pending())[0].id);
  expect([(await pushing).code, await onServer("refs/heads/main")]).toEqual([0, head]);
});

test("a push that is to run on approval is sent by the gateway, after git has ended", async () => {
  const head = await commit(randomBytes(200_000));
  const waiting = await git("-c", "http.extraHeader=Countersign-Run: on-approval", "push", "origin", "main");
  expect([waiting.code, pushesReceived()]).toEqual([1, []]);
  await approver.approve(actionIn(waiting));
  await expect.poll(() => onServer("refs/heads/main")).toBe(head);
  expect(pushesReceived()).toHaveLength(1);
});

test("a push that the server's hook turns down has a failed receipt, and its options are passed on", async () => {
  await must(bare, "config", "receive.advertisePushOptions", "true");
  writeFileSync(join(bare, "hooks", "pre-receive"), '#!/bin/sh\necho "no $GIT_PUSH_OPTION_0"; exit 1\n', {
    mode: 0o755,
  });
  expect((await git("push", "-o", "ci.skip", "origin", "main:topic")).stderr).toContain("remote: no ci.skip");
  await expect.poll(lastPush).toMatchObject({ execution_status: "failed" });
});

test("another repository and a wrong key are refused, with the reason", async () => {
  for (const name of ["acme/payroll.git", "acme/info/refs/web.git", "acme/web.git/git-upload-pack"])
    expect((await git("ls-remote", remote(name))).stderr).toMatch(/remote: NOT EXECUTED.*error: 403/s);
  expect((await git("ls-remote", remote("acme/web.git", "cs_wrong"))).stderr).toContain(
    "Authentication failed",
  );
  expect(server.received).toEqual([]);
});

test.each([
  ["git-receive-pack", "application/x-git-receive-pack-request", "0011not a command0000"],
  ["git-receive-pack", "application/json", '{"refs":[]}'],
  ["git-receive%2Dpack", "application/json", '{"refs":[]}'],
])("what is sent to %s as %s is read as a push or not at all", async (service, type, body) => {
  const headers = { "content-type": type };
  const { refusal } = await agent.send(`/proxy/git/acme/web.git/${service}`, { headers, body });
  expect([refusal, server.received]).toEqual(["bad_request", []]);
});
