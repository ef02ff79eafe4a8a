import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { readRoster } from "../../../src/app/cli/principals/roster.ts";
import { countersign } from "../../support/cli.ts";
import { startGateway } from "../../support/gateway.ts";

const gateway = await startGateway({ policy: "gateway: acme" });
afterAll(() => gateway.stop());

function saved(name, text) {
  writeFileSync(join(gateway.dir, name), text);
  return join(gateway.dir, name);
}
const apply = (text, ...flags) =>
  countersign(["principals", "apply", saved("team.csv", text), ...flags], { gateway });
const registry = async () =>
  Object.fromEntries((await gateway.admin.must("GET", "/principals")).items.map((one) => [one.id, one]));

test.for([
  ["plain.csv", 'id,kind,roles,owner,email\nlead,person,"finance,ops",,lead@example.com\nbot,agent,,lead,\n'],
  [
    "excel.csv",
    "\ufeffsep=;\r\nTeam list;;\r\n\r\nID;Type;Role;Owner;E-mail;Desk\r\n lead ;Person;finance, ops;;Lead@Example.com;4\r\n;;;;\r\nbot;AGENT;;lead\r\n",
  ],
  [
    "pasted.txt",
    "email\tid\tkind\troles\towner\rlead@example.com\tlead\tperson\tfinance ops\t\r\tbot\tagent\t\tlead",
  ],
  [
    "list.yaml",
    "- { id: lead, kind: person, roles: [finance, ops], email: lead@example.com }\n- { id: bot, kind: agent, owner: lead }",
  ],
  [
    "keyed.yml",
    "principals:\r\n- id: lead\r\n  kind: person\r\n  roles: finance, ops\r\n  email: lead@example.com\r\n- id: bot\r\n  kind: agent\r\n  roles:\r\n  owner: lead",
  ],
])("%s is read as the same two principals", ([name, text]) => {
  expect(readRoster(saved(name, text)).entries).toMatchObject([
    { id: "lead", kind: "person", roles: ["finance", "ops"], owner: null, email: "lead@example.com" },
    { id: "bot", kind: "agent", roles: [], owner: "lead", email: null },
  ]);
});

test.for([
  ["a.csv", "id,kind,roles\nlead,person,finance,ops", "line 2: It has more cells"],
  ["a.csv", "id,kind\nlead,person\nbot,robot", "line 3: kind: must be person or agent"],
  ["a.csv", "name,kind\nlead,person", "no header row"],
  ["a.csv", "id,role,roles\nlead,a,b", "two columns for roles"],
  ["a.csv", "id,kind\n", "lists nobody"],
  ["a.yaml", "- id: lead\n  role: [a]", 'The nearest is "roles"'],
])("a file with two readings is refused: %j", ([name, text, cause]) => {
  expect(() => readRoster(saved(name, text))).toThrow(cause);
});

test("apply shows the difference, makes the registry match, and then has nothing to do", async () => {
  const first = "id,kind,roles,owner\nbot,agent,support,lead\nlead,person,finance,\nleaver,person,,";
  expect((await apply(first, "--dry-run")).stdout).toContain("+ bot: agent; roles support; owner lead");
  expect(Object.keys(await registry())).toEqual(["admin"]);
  const { key } = (await apply(first, "--json")).json.changes.find(({ id }) => id === "bot");
  expect((await countersign(["grants"], { gateway, as: { key } })).code).toBe(0);

  const second = "id,roles\nlead,ops";
  const unasked = await apply(second);
  expect(unasked.stdout).toContain("~ lead: roles finance -> ops\n- leaver: deactivate for good");
  expect([unasked.code, (await registry()).lead.roles]).toEqual([1, ["finance"]]);
  await apply(second, "--keep");
  expect(await registry()).toMatchObject({ lead: { roles: ["ops"] }, leaver: { active: true } });
  await apply(second, "--yes");
  expect(await registry()).toMatchObject({
    admin: { active: true },
    bot: { active: true, owner: "lead" },
    leaver: { active: false },
  });
  expect((await apply(second)).stdout).toContain("The registry matches the file.");
});

test("a file that conflicts with the registry changes nothing, and every line at fault is named", async () => {
  const { stderr } = await apply(
    "id,kind,owner\nfine,agent,\nleaver,person,\nlead,agent,\nnew,agent,laed\nFINE,agent,",
    "--yes",
  );
  expect(stderr.match(/line \d:/g)).toEqual(["line 3:", "line 4:", "line 5:", "line 6:"]);
  expect(await registry()).not.toHaveProperty("fine");
});

test("edit changes one principal", async () => {
  await countersign(["principals", "edit", "bot", "--role", "a,b", "--owner", ""], { gateway });
  const { bot } = await registry();
  expect([bot.roles, bot.owner]).toEqual([["a", "b"], undefined]);
});

test("under admin_quorum, a role is lost at once while its replacement waits", async () => {
  const second = await gateway.person(["admin"]);
  await gateway.setPolicy("gateway: acme\nadmin_quorum: 2");
  const { code, json } = await apply("id,roles\nlead,finance", "--json");
  expect([code, json.changes[0].status, (await registry()).lead.roles]).toEqual([1, "waiting", []]);
  await countersign(["principals", "apply", join(gateway.dir, "team.csv")], { gateway, as: second });
  expect((await registry()).lead.roles).toEqual(["finance"]);
});
