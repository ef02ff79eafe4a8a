import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadPolicy } from "../support/policy.ts";

const read = (path) => readFileSync(join(import.meta.dirname, "..", "..", path), "utf8");

test("the table of clients has the versions that the tests run", () => {
  const rows = [...read("docs/sdks.md").matchAll(/^\| `(\S+)`[^|]*\| (npm|conda-forge) +\| (\S+)/gm)];
  const isRun = ([, name, from, version]) =>
    from === "npm"
      ? JSON.parse(read(`node_modules/${name}/package.json`)).version === version
      : read("test/support/programs.ts").includes(`"${name}=${version}"`);
  expect([rows.length, rows.filter((row) => !isRun(row)).map(([text]) => text)]).toEqual([17, []]);
});

const policyIn = (page) => /^```yaml\n(.*?)^```/ms.exec(read(page))[1];

test("the policy on git's page is the one that is tested, and the one on AWS's loads", () => {
  expect(policyIn("docs/git.md")).toBe(read("examples/policies/git.yaml"));
  expect([...loadPolicy(policyIn("docs/aws.md")).upstreams.keys()]).toEqual(["dynamodb", "s3"]);
});
