import { globSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PRESETS } from "../../../src/kernel/model/policy/presets/index.ts";
import { policyWarnings } from "../../../src/kernel/model/policy/warnings.ts";
import { countersign } from "../../support/cli.ts";
import { loadPolicy } from "../../support/policy.ts";

test("presets lists them, and one's operations with their types", async () => {
  expect((await countersign(["presets"])).stdout).toMatch(
    /^stripe +https:\/\/api.stripe.com +\d+ +read, read_secret/m,
  );
  const { stdout } = await countersign(["presets", "github"]);
  expect(stdout).toMatch(/^pulls.approve +merge +POST \S+\/reviews \(some\)$/m);
  expect(stdout).toMatch(/^mutation.deleteRef +delete +GraphQL$.*^ {2}delete: delete\* /ms);
  expect((await countersign(["presets", "git", "--json"])).json.operations).toMatchObject([
    { name: "fetch", type: "read" },
    { name: "push", type: "write" },
  ]);
  expect((await countersign(["presets", "strpie"])).stderr).toContain("Allowed choices are stripe, github");
});

test.each(globSync(join(import.meta.dirname, "../../../examples/policies/*.yaml")))(
  "%s passes check --strict",
  async (path) => {
    expect(await countersign(["policy", "check", "--strict", path])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("0 warnings"),
    });
  },
);

function warnings(upstream, rules) {
  const text = `gateway: acme\nupstreams: { up: ${upstream} }\nrules: [${rules}]`;
  return policyWarnings(text, loadPolicy(text)).map(({ message }) => message);
}
const READS = '{ id: reads, operations: ["up.*"], types: [read], decision: ALLOW }';

test.each(Object.keys(PRESETS))("a policy that uses only a part of %s gets no warning", (name) => {
  expect(warnings(`{ preset: ${name} }`, READS)).toEqual([]);
});

test("a preset that no rule uses, and an added operation that none covers, still get one", () => {
  expect(warnings("{ preset: stripe }", "")).toEqual([expect.stringContaining("No rule covers")]);
  expect(warnings("{ preset: stripe, operations: { quote: { match: POST /v1/quotes } } }", READS)).toEqual([
    expect.stringContaining("No rule covers up.quote,"),
  ]);
});
