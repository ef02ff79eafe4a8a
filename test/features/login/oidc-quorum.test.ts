import { expect, test } from "vitest";
import { useCompany, verified } from "./company.ts";

// These run in order: each leaves more admins, or a higher quorum, to the next.
const world = useCompany();
const waiting = async () => (await world.gateway.admin.must("GET", "/changes")).items;
const agree = (admin, { id }) => admin.api("POST", `/changes/${id}/approve`);

test("with no quorum a group makes an admin, and unmakes one", async () => {
  const account = world.idp.account({ groups: ["admins"] });
  expect((await world.signIn(account)).person.roles).toEqual(["admin"]);
  account.groups = ["engineering"];
  expect((await world.signIn(account)).person.roles).toEqual(["support"]);
});

test("a quorum that still lacks its second admin does not get one from a group", async () => {
  await world.gateway.setPolicy(world.policy({ more: "admin_quorum: 2" }));
  const { person, home } = await world.signIn(world.idp.account({ groups: ["admins", "engineering"] }));
  expect(person.roles).toEqual(["support"]);
  expect(home.text).toContain(`countersign principals edit ${person.id}`);
  world.second = await world.gateway.person(["admin"], { email: "second@acme.example" });
});

test("the roles that count in a quorum wait for that many admins, and other roles do not", async () => {
  const account = world.idp.account({ groups: ["admins", "soc", "finance-team"] });
  await world.signIn(account);
  const { person, home, ui } = await world.signIn(account);
  expect(person.roles).toEqual(["finance", "approver"]);
  const [change, ...others] = await waiting();
  expect([change, others]).toMatchObject([{ consents: [], details: { roles: ["admin", "security"] } }, []]);
  expect(home.text).toContain(change.id);
  expect((await ui.post(`/changes/${change.id}/approve`)).status).toBe(403);
  await agree(world.gateway.admin, change);
  expect((await world.signIn(account)).person.roles).not.toContain("admin");
  expect((await agree(world.second, change)).status).toBe(200);
  expect((await world.signIn(account)).person.roles).toEqual(["finance", "approver", "admin", "security"]);
  account.groups = ["finance-team"];
  expect((await world.signIn(account)).person.roles).toEqual(["finance", "approver"]);
});

test("someone who has left the group by then is not promoted", async () => {
  const account = world.idp.account({ groups: ["admins", "engineering"] });
  const { person } = await world.signIn(account);
  const [change] = await waiting();
  await agree(world.gateway.admin, change);
  account.groups = ["engineering"];
  await world.signIn(account);
  expect((await agree(world.second, change)).refusal).toBe("conflict");
  expect((await world.principal(person.id)).roles).toEqual(["support"]);
});

test("an admin's address does not bring their vote until the admins agree, and groups never lock them out", async () => {
  const account = world.idp.account(verified("second@acme.example", ["admins"]));
  expect(await world.signIn(account)).toMatchObject({ status: 403, ui: undefined });
  const change = (await waiting()).find(({ operation }) => operation === "gate.sign_in.link");
  await agree(world.gateway.admin, change);
  expect((await world.signIn(account)).status).toBe(403);
  await agree(world.second, change);
  expect((await world.signIn(account)).person.id).toBe(world.second.id);

  account.groups = ["engineering"];
  const { person, home } = await world.signIn(account);
  expect(person.roles).toEqual(["admin", "support"]);
  expect(home.text).toContain("too few others");
});
