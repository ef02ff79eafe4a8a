import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { canonicalJson, canonicalRecord } from "../../../src/kernel/model/json/canonical.ts";
import { memberSources } from "../../../src/kernel/model/json/members.ts";
import {
  MAX_JSON_VALUES,
  parseJson,
  parseJsonBytes,
  parseOwnJson,
} from "../../../src/kernel/model/json/parse.ts";
import { parseLine } from "../../../src/kernel/model/ledger/export-line.ts";

const VECTORS = join(import.meta.dirname, "../../../../shared/vectors");
const read = (...path) => readFileSync(join(VECTORS, ...path));
const exact = (text) => canonicalJson(parseJson(text, "It").value);

describe("public vectors", () => {
  const vectorTest = (name, work) =>
    test(name, (context) => {
      context.skip(!existsSync(VECTORS), "The vectors are not in ../shared/vectors.");
      work();
    });
  const suite = (prefix) =>
    readdirSync(join(VECTORS, "jsontestsuite/test_parsing")).filter((name) => name.startsWith(prefix));
  const parsed = (name) => parseJsonBytes(read("jsontestsuite/test_parsing", name), "It");

  vectorTest("RFC 8785's outputs come from values parsed as doubles", () => {
    const names = readdirSync(join(VECTORS, "rfc8785/input"));
    expect(names.length).toBeGreaterThan(5);
    for (const name of names)
      expect(canonicalJson(JSON.parse(read("rfc8785/input", name))), name).toBe(
        read("rfc8785/output", name).toString(),
      );
  });

  vectorTest("parsed exactly, they differ only in the number that a double rounds", () => {
    for (const name of readdirSync(join(VECTORS, "rfc8785/input"))) {
      const expected = read("rfc8785/output", name)
        .toString()
        .replace("333333333.3333333,", "333333333.33333329,");
      expect(exact(read("rfc8785/input", name).toString()), name).toBe(expected);
    }
  });

  vectorTest("JSONTestSuite's valid files are read as JSON.parse reads them, but for duplicate keys", () => {
    expect(suite("y_").length).toBeGreaterThan(90);
    for (const name of suite("y_")) {
      const result = parsed(name);
      if (name.includes("duplicated_key")) expect(result.refused, name).toBe("ambiguous_request");
      else
        expect(JSON.stringify(JSON.parse(JSON.stringify(result.value))), name).toBe(
          JSON.stringify(JSON.parse(read("jsontestsuite/test_parsing", name))),
        );
    }
  });

  vectorTest("its numbers that no double holds keep their digits", () => {
    expect(suite("i_number")).toHaveLength(10);
    for (const name of suite("i_number"))
      expect(canonicalJson(parsed(name).value), name).toBe(
        read("jsontestsuite/test_parsing", name).toString().trim(),
      );
  });

  vectorTest("where parsers disagree, a value is kept exactly or refused", () => {
    const names = readdirSync(join(VECTORS, "jsontestsuite/test_transform"));
    const respelled = { "number_1.0.json": "[1]", "number_1e6.json": "[1000000]" };
    expect(names).toHaveLength(22);
    for (const name of names) {
      const bytes = read("jsontestsuite/test_transform", name);
      const result = parseJsonBytes(bytes, "It");
      if (/same_key|invalid_codepoint/.test(name))
        expect(result.refused, name).toMatch(/^(ambiguous|bad)_request$/);
      else if (name.startsWith("number"))
        expect(canonicalJson(result.value), name).toBe(respelled[name] ?? bytes.toString().trim());
      else expect(result.value, name).toEqual(JSON.parse(bytes));
    }
  });
});

test("numbers that a double would merge stay apart, and spellings of one number merge", () => {
  expect([exact("9007199254740995"), exact("9007199254740996")]).toEqual([
    "9007199254740995",
    "9007199254740996",
  ]);
  expect(new Set(["9000", "9000.0", "9e3", "90E+2"].map(exact))).toEqual(new Set(["9000"]));
});

test("a duplicate key is named, also when it is escaped", () => {
  expect(parseJson('{"amount":1,"\\u0061mount":9000}', "The body")).toEqual({
    refused: "ambiguous_request",
    detail: 'The body has the key "amount" twice.',
  });
});

test("__proto__ is an ordinary key", () => {
  expect(exact('{"__proto__":{"a":1}}')).toBe('{"__proto__":{"a":1}}');
});

test("nesting is refused one level past the limit", () => {
  const nested = (depth) => parseJson("[".repeat(depth) + "]".repeat(depth), "It").refused;
  expect([nested(64), nested(65), nested(1_000_000)]).toEqual([undefined, "bad_request", "bad_request"]);
});

test("values are refused one past the limit, and a body at the limit still fits in an export's line", () => {
  const values = (count) => `[${Array(count - 1).fill(0)}]`;
  expect(parseJson(values(MAX_JSON_VALUES), "It").value).toHaveLength(MAX_JSON_VALUES - 1);
  expect(parseJson(values(MAX_JSON_VALUES + 1), "It").refused).toBe("too_large");
  expect(parseLine(`{"body":${values(MAX_JSON_VALUES)}}`).body).toHaveLength(MAX_JSON_VALUES - 1);
});

test.each([
  ["", "value expected at line 1, column 1"],
  ['{\r\n  "a": 1,\r\n}', "property name expected at line 3, column 1"],
  ['{"a" 1}', "colon expected at line 1, column 6"],
  ['{"a":01}', "comma or close brace expected at line 1, column 7"],
  ["[1\n 2]", "comma or close bracket expected at line 2, column 2"],
  ['["a\\"]', "the closing quote is missing from the string at line 1, column 2"],
  ['["C:\\Users"]', "invalid escape or control character in the string at line 1, column 2"],
  ["{} {}", "end of file expected at line 1, column 4"],
])("%j is refused with the cause and the place", (text, cause) => {
  expect(parseJson(text, "It")).toEqual({ refused: "bad_request", detail: `It is not JSON: ${cause}.` });
});

test("an object of thousands of members, most of them undefined, has the same canonical form", () => {
  const entries = Array.from({ length: 5001 }, (_, index) => [
    `k${index}`,
    index % 2500 < 3 ? index : undefined,
  ]);
  const sorted = entries.toSorted(([left], [right]) => (left < right ? -1 : 1));
  expect(canonicalJson(Object.fromEntries(entries))).toBe(JSON.stringify(Object.fromEntries(sorted)));
});

test("an object's members are found as they were written", async () => {
  const objects = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 }));
  await fc.assert(
    fc.property(objects, fc.nat(2), (object, indent) => {
      const sources = [...memberSources(JSON.stringify(object, null, indent))];
      expect(sources.map(({ key, value }) => `${key}:${JSON.stringify(JSON.parse(value))}`).join()).toBe(
        JSON.stringify(object).slice(1, -1),
      );
    }),
    { seed: 3, numRuns: 300 },
  );
});

test("any JSON keeps its value, and its canonical form is a fixed point", async () => {
  await fc.assert(
    fc.property(fc.json({ stringUnit: "grapheme", maxDepth: 5 }), (text) => {
      const canonical = exact(text);
      expect(canonical).toBe(canonicalJson(JSON.parse(text)));
      expect([exact(canonical), canonicalJson(parseOwnJson(canonical))]).toEqual([canonical, canonical]);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("damaged JSON is malformed exactly where JSON.parse refuses it", async () => {
  const damage = fc.constantFrom(...'{}[]",:\\/*01.e-+ \t\n\v\f\u00a0\u2028\ufeffntu');
  await fc.assert(
    fc.property(fc.json({ maxDepth: 3 }), fc.nat(), damage, fc.nat(1), (text, at, character, cut) => {
      const place = at % (text.length + 1);
      const damaged = text.slice(0, place) + character + text.slice(place + cut);
      const { refused } = parseJson(damaged, "It");
      if (!refused) expect(() => JSON.parse(damaged)).not.toThrow();
      if (refused === "bad_request") expect(() => JSON.parse(damaged)).toThrow();
    }),
    { seed: 2, numRuns: 5000 },
  );
});

test("10 MiB of white space, or of escapes, is read within a heap of 48 MB", async () => {
  const reading = `
    import { parentPort } from "node:worker_threads";
    import { parseJsonBytes } from "${new URL("../../../src/kernel/model/json/parse.ts", import.meta.url)}";
    const read = (fill, open, close) =>
      parseJsonBytes(Buffer.concat([Buffer.from(open), Buffer.alloc(10 * 2 ** 20, fill), Buffer.from(close)]), "It");
    parentPort.postMessage([read(" ", "[", "]").value.length, read("\\\\n", '"', '"').value.length]);`;
  const worker = new Worker(new URL(`data:text/javascript,${encodeURIComponent(reading)}`), {
    resourceLimits: { maxOldGenerationSizeMb: 48 },
  });
  expect(await once(worker, "message")).toEqual([[0, 5 * 2 ** 20]]);
});

test("the quick way for records gives the canonical text, or fails alike, whatever their order", async () => {
  const outcome = (write, value) => {
    try {
      return write(value);
    } catch (error) {
      return error.message;
    }
  };
  const key = fc.constantFrom("", "1", "10", "2", "a", "b", "é", "\ud800", "😀", "\uffff");
  const leaves = [
    fc.double(),
    fc.string({ unit: "binary" }),
    fc.constantFrom(null, undefined, true, "\udc00", new Date(0)),
  ];
  const property = fc.property(fc.anything({ key, values: leaves, maxKeys: 2, maxDepth: 2 }), (value) => {
    expect(outcome(canonicalRecord, value)).toBe(outcome(canonicalJson, value));
  });
  await fc.assert(property, { seed: 1, numRuns: 3000 });
});
