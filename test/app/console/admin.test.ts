import { beforeAll, expect, test } from "vitest";
import { Client } from "../../../src/app/cli/client.ts";
import { consoleLines } from "../../../src/features/login/commands/console-link.ts";
import { callerOf } from "../../support/caller.ts";
import { consoleClient, signIn } from "../../support/passkey.ts";
import { refund, usePayments } from "../../support/payments.ts";
import { consolePolicy, noticeOf, wordsOf } from "./fixtures.ts";

const world = usePayments(consolePolicy);
let ui = null;
let secondAdmin = null;

beforeAll(async () => {
  ui = await signIn(world.gateway, world.gateway.admin);
  secondAdmin = await signIn(world.gateway, await world.gateway.person(["admin"]));
});

const secretIn = ({ text }) => /data-copy="([^"]+)"/.exec(text)[1];
const devLines = (people) =>
  consoleLines(
    { url: world.gateway.url, admin: new Client(world.gateway.url, world.gateway.admin.key) },
    people,
  );

async function agreeToTheWaitingChange() {
  const { text } = await secondAdmin.get("/changes");
  return secondAdmin.post(/action="\/gate\/console(\/changes\/\w+\/approve)"/.exec(text)[1]);
}

test("an admin registers an agent, rotates its key and deactivates it", async () => {
  const id = "billing@acme+eu";
  const path = `/principals/${encodeURIComponent(id)}`;
  const agentWith = (reply) => callerOf(world.gateway, { id, key: secretIn(reply) });
  const first = agentWith(
    await ui.post("/register", {
      kind: "agent",
      id: ` ${id} `,
      roles: "support, billing,",
      new_roles: "on",
      owner: "",
    }),
  );
  expect(wordsOf(await ui.get("/agents?find=BILLING"))).toContain(`${id} Active support billing`);
  const second = agentWith(await ui.post(`${path}/keys`, { upstream: "pay", last_day: "2999-12-31" }));
  const { keys } = (await world.finance.must("GET", "/principals")).items.find((one) => one.id === id);
  expect(keys[1]).toMatchObject({ upstream: "pay", expires_at: "3000-01-01T00:00:00.000Z" });
  const listed = (await ui.get("/keys")).text + (await ui.get(path)).text;
  expect([listed.includes(keys[0].id), listed.includes(first.key), listed.includes("sha256:")]).toEqual([
    true,
    false,
    false,
  ]);

  const statuses = async () => [(await refund(first, 1)).status, (await refund(second, 2)).status];
  expect(await statuses()).toEqual([200, 200]);
  await ui.post(`${path}/keys/${keys[0].id}/revoke`);
  expect(await statuses()).toEqual([401, 200]);
  await ui.post(`${path}/deactivate`);
  expect(await statuses()).toEqual([401, 401]);
  expect(world.upstream.received).toHaveLength(3);
});

test("someone who is not an admin is offered no change, and is refused each", async () => {
  const approver = await signIn(world.gateway, world.finance);
  const path = `/principals/${world.agent.id}`;
  expect(wordsOf(await approver.get(path))).not.toMatch(/Revoke|Deactivate|Issue another/);
  const posts = [
    "/register",
    `${path}/keys`,
    `${path}/deactivate`,
    `${path}/keys/${world.agent.keyId}/revoke`,
    "/principals/admin/enrolments",
  ];
  for (const post of posts)
    expect((await approver.post(post, { kind: "agent", id: "new" })).status).toBe(403);
  expect((await refund(world.agent, 1)).status).toBe(200);
});

test("a mistake in a form is named", async () => {
  expect(wordsOf(await ui.post("/register", { kind: "agent", id: "has space" }))).toContain(
    "id: must be letters",
  );
  expect(wordsOf(await ui.post("/register", { kind: "person", id: "ADMIN" }))).toContain(
    'The id "admin" is taken.',
  );
  expect(wordsOf(await ui.post("/principals/admin/keys", { last_day: "2020-01-01" }))).toContain(
    "is in the past",
  );
});

test("`countersign dev` offers a link to whoever has no passkey", async () => {
  const { id } = await world.gateway.person();
  const [, fresh, enrolled] = await devLines([id, "admin"]);
  const reply = await consoleClient(world.gateway).step("/enrol/start", { link: fresh.split("#")[1] });
  expect([reply.json.options.user.name, enrolled]).toEqual([
    id,
    expect.stringContaining("admin has a passkey"),
  ]);
});

test("under admin_quorum a link, a new person and a release wait for a second admin, and a kill does not", async () => {
  const { id } = await world.gateway.person();
  await world.gateway.setPolicy(consolePolicy(world.upstream.url, "admin_quorum: 2"));

  expect((await devLines([id]))[1]).toMatch(/no sign-in link .* needs 1 more admin/);
  const agreed = await agreeToTheWaitingChange();
  expect([noticeOf(agreed), agreed.text]).toEqual([expect.stringContaining("can now collect"), ""]);
  expect(secretIn(await ui.post(`/principals/${id}/enrolments`))).toContain("/gate/console/enrol#");

  await ui.post("/register", { kind: "person", id: "newcomer", roles: "admin", email: "New@acme.example" });
  const waiting = await secondAdmin.get("/changes");
  expect(wordsOf(waiting)).toContain(
    "Principal newcomer Kind person Roles admin Email new@acme.example Agreed by admin",
  );
  await secondAdmin.post(/action="\/gate\/console(\/changes\/\w+\/withdraw)"/.exec(waiting.text)[1]);
  expect((await ui.get("/principals/newcomer")).status).toBe(404);

  await ui.post("/kill", { scope: "all", reason: "Drill" });
  const [kill] = (await world.finance.must("GET", "/kills")).items;
  expect(noticeOf(await ui.post(`/kill/${kill.id}/release`, { reason: "Over" }))).toBe(
    "Not made yet: it needs 1 more admin.",
  );
  expect((await refund(world.agent, 1)).refusal).toBe("killed");
  await agreeToTheWaitingChange();
  expect((await refund(world.agent, 1)).status).toBe(200);
});
