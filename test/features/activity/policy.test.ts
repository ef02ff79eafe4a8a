import * as fc from "fast-check";
import { expect, test } from "vitest";
import { trips } from "../../../src/features/activity/model/strikes.ts";
import { loadPolicy } from "../../support/policy.ts";

const receiver = (text) => `notifications: { public_url: "https://gate.example", receivers: [${text}] }`;
const hook = 'type: webhook, url: "https://hooks.example/in", secret: UPSTREAM_HOOK';

test.each([
  ["tripwires: [{ id: a, blocked: 0, within: 5m }]", "tripwires[0].blocked"],
  ["tripwires: [{ id: a, blocked: 3, within: 2d }]", "at most 1d"],
  ["tripwires: [{ id: a, blocked: 3, within: 5m, refusals: [killed] }]", "policy_blocked"],
  ["tripwires: [{ id: a, blocked: 3, within: 5m, roles: [x], agents: [y] }]", "not both"],
  ["notifications: { receivers: [] }", "public_url: is required"],
  ['notifications: { public_url: "https://gate.example/gate/console", receivers: [] }', "with no path"],
  ['notifications: { public_url: "gate.example", receivers: [] }', "must be a URL"],
  [receiver(`{ id: a, ${hook} }, { id: a, ${hook} }`), '"a" is used twice'],
  [receiver(`{ id: a, ${hook}, url_secret: UPSTREAM_URL }`), "one of url and url_secret"],
  [receiver("{ id: a, type: webhook, secret: UPSTREAM_HOOK }"), "one of url and url_secret"],
  [receiver(`{ id: a, ${hook}, events: [kill.engaged], approver_roles: [finance] }`), "has no effect"],
  [receiver(`{ id: a, ${hook.replace("https", "http")} }`), "must use https"],
  [receiver(`{ id: a, ${hook.replace("UPSTREAM_HOOK", "SIGNING_KEY")} }`), "starts with UPSTREAM_"],
  [receiver('{ id: a, type: slack, url: "https://hooks.example/in" }'), "url_secret: is required"],
  [receiver("{ id: a, type: teams }"), "must be webhook, slack or agent"],
])("%s does not load", (text, message) => {
  expect(loadPolicy(`gateway: acme\n${text}`)).toContainEqual(
    expect.objectContaining({ line: 2, message: expect.stringContaining(message) }),
  );
});

test("a tripwire fires exactly when some window holds enough strikes, in whatever order they came", async () => {
  const small = (max) => fc.integer({ min: 1, max });
  const strikes = fc.array(fc.tuple(small(30), small(3)), { maxLength: 12 });
  const property = fc.property(small(12), small(10), strikes, (blocked, within, list) => {
    const from = (start) =>
      list.reduce((sum, [at, n]) => sum + (at >= start && at < start + within ? n : 0), 0);
    expect(trips({ blocked, within }, list)).toBe(list.some(([at]) => from(at) >= blocked));
  });
  await fc.assert(property, { seed: 5, numRuns: 500 });
});
