import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { independentHash } from "../../../src/features/work/commands/independent-hash.ts";
import { hashBytes, hashJson } from "../../../src/kernel/model/hash.ts";
import { parseJsonBytes } from "../../../src/kernel/model/json/parse.ts";

const ROOT = join(import.meta.dirname, "..", "..", "..");
const CORPUS = join(ROOT, "..", "shared", "vectors", "jsontestsuite", "test_parsing");

function gatewayHash(bytes) {
  const json = parseJsonBytes(bytes, "It");
  return "value" in json ? hashJson(json.value) : null;
}

test("phase 1's hash imports nothing from this project", () => {
  const source = readFileSync(join(ROOT, "src/features/work/commands/independent-hash.ts"), "utf8");
  expect([...source.matchAll(/from "(.+)"/g)].map(([, name]) => name)).toEqual(["canonicalize"]);
});

test.each([
  ['{"b":1.0,"a":[1E3,-0,0.10]}', '{"a":[1000,0,0.1],"b":1}'],
  [
    "[9007199254740995,333333333.33333329,1e999,-1E-999]",
    "[9007199254740995,333333333.33333329,1e999,-1E-999]",
  ],
  ['{"__proto__":{"a:":"\\":"},"\\u00e9":"$1"}', '{"__proto__":{"a:":"\\":"},"é":"$1"}'],
])("%s is hashed as %s", async (text, canonical) => {
  expect(await independentHash(Buffer.from(text))).toBe(hashBytes(canonical));
});

test.each(['{"a":1,"\\u0061":1}', '["\\ud800"]', "", "{"])("%j has no hash", async (text) => {
  expect(await independentHash(Buffer.from(text))).toBeNull();
});

test("the two hashes agree on any JSON, with numbers spelled in any way", async () => {
  const number = fc.stringMatching(/^-?(0|[1-9][0-9]{0,22})(\.[0-9]{1,22})?([eE][+-]?[0-9]{1,3})?$/);
  const document = fc.tuple(fc.json({ stringUnit: "binary", maxDepth: 4 }), fc.array(number));
  const agree = async ([json, numbers]) => {
    const bytes = Buffer.from(`{"z": ${json}, "n": [${numbers}]}`);
    expect(await independentHash(bytes)).toBe(hashJson(parseJsonBytes(bytes, "It").value));
  };
  await fc.assert(fc.asyncProperty(document, agree), { seed: 8, numRuns: 1000 });
});

test("the two hashes agree on JSONTestSuite's valid files", async ({ skip }) => {
  skip(!existsSync(CORPUS), `${CORPUS} is absent`);
  const names = readdirSync(CORPUS).filter((name) => /^(y_|i_number)/.test(name));
  expect(names).not.toEqual([]);
  for (const name of names) {
    const bytes = readFileSync(join(CORPUS, name));
    expect(await independentHash(bytes), name).toBe(gatewayHash(bytes));
  }
});
