import { expect, test } from "vitest";
import { CLIENTS, connectClient, NEGOTIATING, refusalOf, textOf } from "../protocols/mcp/support/clients.ts";
import { said } from "../protocols/mcp/support/shop.ts";
import { sentReceipts } from "../protocols/mcp/support/tasks.ts";
import { asText, CONTACT, useCrm } from "./mcp-support.ts";

const world = useCrm();
const VIP = { ...CONTACT, vip: true };

async function credit(upstream = "crm", kind = NEGOTIATING) {
  return (await connectClient(world, kind, upstream)).call("credit", { contact: "c_1" });
}

test.each(CLIENTS)("a call of %s runs after its fact was read, and is shown none of it", async (kind) => {
  const result = await credit("crm", kind);
  expect(world.crm.ran).toEqual([
    ["contact", { id: "c_1" }],
    ["credit", { contact: "c_1" }],
  ]);
  expect([textOf(result), await world.memory()]).toEqual(['"Done."', {}]);
});

test.each([
  ["structuredContent, before any text", { ...asText(CONTACT), structuredContent: VIP }],
  ["text that is JSON", asText(VIP)],
])("a fact is a tool's %s", async (_name, result) => {
  world.crm.tools.contact = () => result;
  const refused = await credit();
  expect([refusalOf(refused).code, world.toolsRun()]).toEqual(["approval_pending", ["contact"]]);
  expect(JSON.stringify(refused)).not.toContain(CONTACT.email);
});

test("a server that speaks only 2026-07-28 gives facts too", async () => {
  await credit("modern");
  expect(world.toolsRun(world.modern)).toEqual(["contact", "credit"]);
});

test("a tool's error result is null", async () => {
  world.crm.tools.contact = () => ({ ...asText(CONTACT), isError: true });
  expect([textOf(await credit()), world.toolsRun()]).toEqual([
    expect.stringContaining("No such contact."),
    ["contact"],
  ]);
});

test.each([
  ["prose", said("A fine customer."), "not JSON"],
  ["too large", asText({ ...CONTACT, notes: "x".repeat(300_000) }), "256 KiB"],
])("a result that is %s leaves the call unsent", async (_name, result, cause) => {
  world.crm.tools.contact = () => result;
  const refused = await credit();
  expect([refusalOf(refused).code, textOf(refused), world.toolsRun()]).toEqual([
    "unavailable",
    expect.stringContaining(cause),
    ["contact"],
  ]);
});

test("a look-up that is not answered in time says so", async () => {
  world.crm.tools.contact = () => new Promise(() => {});
  expect([textOf(await credit()), world.toolsRun()]).toEqual([
    expect.stringContaining("did not answer within 5s"),
    ["contact"],
  ]);
});

test("look-ups share one MCP session, and open another when the server has forgotten it", async () => {
  await credit();
  await credit();
  expect(world.crm.sent("initialize")).toHaveLength(1);
  world.crm.sessions.clear();
  await credit();
  expect(world.crm.sent("initialize")).toHaveLength(2);
  expect(world.toolsRun()).toEqual(Array(3).fill(["contact", "credit"]).flat());
});

test("an observed upstream gets its call when a look-up fails, and the receipt says BLOCK", async () => {
  world.crm.tools.contact = () => said("A fine customer.");
  expect([textOf(await credit("observed")), world.toolsRun()]).toEqual(['"Done."', ["contact", "credit"]]);
  expect(await sentReceipts(world)).toMatchObject([
    { operation: "observed.credit", details: { observed: "BLOCK" }, execution_status: "succeeded" },
  ]);
});
