import { expect, test } from "vitest";
import { textOf } from "../../kernel/protocols/mcp/support/clients.ts";
import { rawRequest } from "../../support/caller.ts";
import { connectOfficialHost, HOST_KINDS } from "../oauth/hosts.ts";
import { connectHost, engineer, outcomeOf } from "../oauth/support.ts";
import { HUB, useHub } from "./support.ts";

const world = useHub(() => ({ more: "sign_in: { agents: { for_roles: [support, clerk] } }" }));

/** Does what the person's browser would, from the authorization URL back to the host. */
const consentAs = (person) => async (url) => {
  const { headers } = await rawRequest(world.gateway.url, url.slice(world.gateway.url.length));
  const request = new URL(headers.location).search.slice(1);
  const allowed = await person.ui.post("/connect", { request, decision: "allow" });
  await fetch(allowed.headers.refresh.replace("0; url=", ""));
};

test.each(Object.keys(HOST_KINDS))(
  "%s, given only the URL, signs in and works with its person's roles",
  async (kind) => {
    const person = await engineer(world.gateway);
    const { client, kept } = await connectOfficialHost(kind, world.gateway.url + HUB, consentAs(person));
    const names = async () => (await client.listTools()).tools.map(({ name }) => name);
    expect(await names()).toEqual(expect.arrayContaining(["old__lookup", "modern__lookup", "pay__charge"]));
    expect(textOf(await client.callTool({ name: "old__lookup", arguments: { customer: "c_1" } }))).toBe(
      "lookup c_1",
    );
    expect(textOf(await client.callTool({ name: "pay__charge", arguments: { id: "ch_1" } }))).toBe(
      '{"ok":true}',
    );
    expect(JSON.stringify([world.old.received, world.pay.received])).not.toContain(kept.tokens.access_token);

    await world.gateway.admin.must("PATCH", `/principals/${person.id}`, { roles: ["clerk"] });
    expect(await names()).toEqual(["pay__charge"]);
  },
);

test("a token for this endpoint works at no other, and one for a server does not work here", async () => {
  const { gateway } = world;
  const tokenFor = async (path) =>
    (await connectHost(gateway, await engineer(gateway), { resource: gateway.url + path })).access_token;
  const outcomes = (token) =>
    Promise.all(
      [{ path: HUB, name: "both__lookup" }, { path: "/proxy/both" }].map((to) =>
        outcomeOf(gateway, token, to),
      ),
    );
  expect(await outcomes(await tokenFor(HUB))).toEqual(["ran", "unknown_caller"]);
  expect(await outcomes(await tokenFor("/proxy/both"))).toEqual(["unknown_caller", "ran"]);
});
