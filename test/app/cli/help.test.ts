import { expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { refund, usePayments } from "../../support/payments.ts";

const world = usePayments();
const run = (...args) => countersign(args, { gateway: world.gateway });
const helpOf = async (command) =>
  (await countersign([...command.split(" ").filter(Boolean), "--help"])).stdout;
const namesIn = (text) => [...text.matchAll(/^ {2}([a-z][a-z-]*)/gm)].map(([, name]) => name);

/** Each spelling of release 0.1.0 that help no longer lists, with the one that it lists. */
const MOVED = {
  "kills list": "kill list",
  "kills release": "kill release",
  verify: "ledger verify",
  prove: "ledger prove",
  witness: "ledger witness",
  monitor: "verifier monitor",
  packet: "actions packet",
};

/** The commands of release 0.1.0, with their subcommands. */
const RELEASED = {
  "": "dev demo init deploy doctor approve deny kill enrol review ask",
  policy: "check test explain schema show diff apply history rollback replay suggest",
  principals: "list add deactivate",
  keys: "add revoke",
  actions: "list show propose execute cancel",
  grants: "list revoke",
  kills: "list release",
  changes: "list approve withdraw",
  receipts: "list show unknown resolve",
  ledger: "export tail keys status erase recover",
  import: "openapi mcp",
  pins: "list show accept keep",
  passkeys: "list remove",
  index: "status rebuild",
  notifications: "status test",
  secrets: "rotate retire-mac",
  verifier: "add queue show support refute run",
  work: "start submit list show record payload attestation verify",
};

test("help puts every command under a task, and lists no earlier spelling", async () => {
  const sections = (await helpOf("")).split("\n\n");
  const under = (heading) => namesIn(sections.find((section) => section.startsWith(heading)));
  expect(under("Stop an agent")).toEqual(["kill", "receipts", "ledger"]);
  expect(under("Check agents")).toEqual(["verifier", "review", "work"]);
  expect(under("Other commands")).toEqual(["help"]);
  const listed = sections.flatMap(namesIn);
  expect(Object.keys(MOVED).filter((old) => listed.includes(old.split(" ")[0]))).toEqual([]);
});

test.each(Object.entries(RELEASED))("countersign %s still has: %s", async (parent, names) => {
  expect(namesIn(await helpOf(parent))).toEqual(expect.arrayContaining(names.split(" ")));
});

test.each(Object.entries(MOVED))("%s takes the same arguments and flags as %s", async (old, current) => {
  const [before, after] = await Promise.all([helpOf(old), helpOf(current)]);
  expect(before).toContain(`Usage: countersign ${old} `);
  expect(before.replace(`countersign ${old} `, `countersign ${current} `)).toBe(after);
});

test.each([
  ["kill all -m Drill", "kills", "kills release"],
  ["kill --reason Drill all", "kills --limit 5", "kills release"],
  ["kill engage all -m Drill", "kill list", "kill release"],
])("%s stops calls, %s lists it, and %s ends it", async (engage, list, release) => {
  const { id } = (await run(...engage.split(" "), "--json")).json;
  const sent = world.upstream.received.length;
  expect((await refund(world.agent, 100)).refusal).toBe("killed");
  expect((await run(...list.split(" "))).stdout).toMatch(new RegExp(`${id} +ON +all`));
  expect((await run(...release.split(" "), id, "-m", "Over")).stdout).toBe(`${id} is released.\n`);
  expect((await refund(world.agent, 100)).status).toBe(200);
  expect(world.upstream.received).toHaveLength(sent + 1);
});
