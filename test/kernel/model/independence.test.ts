import * as fc from "fast-check";
import { expect, test } from "vitest";
import { correlation, independentSet } from "../../../src/kernel/model/independence.ts";
import { DIMENSIONS } from "../../../src/kernel/model/principal.ts";

const declared = (name) => Object.fromEntries(DIMENSIONS.map((dimension) => [dimension, name]));

test.each([
  [{}, []],
  [{ model: " A\u200b" }, ["model"]],
  [{ tools: ["b", "a"] }, ["tools"]],
  [{ prompt: undefined }, ["prompt"]],
  [{ provider: "Unknown" }, ["provider"]],
  [{ operator: "none" }, ["operator"]],
])("a reviewer with %j is correlated in %j", (change, shared) => {
  expect(correlation(declared("a"), { ...declared("b"), ...change })).toEqual(shared);
});

test("two reviewers that both declare no tools share none", () => {
  expect(correlation({ ...declared("a"), tools: "none" }, { ...declared("b"), tools: ["None"] })).toEqual([]);
});

test("the independent set is as large as any subset without a correlated pair", async () => {
  const value = fc.integer({ min: 0, max: 24 }).map(String);
  const reviewer = fc.record({
    dimensions: fc.record(Object.fromEntries(DIMENSIONS.map((name) => [name, value]))),
  });
  const isFree = (set) =>
    set.every((one, index) =>
      set.slice(0, index).every((other) => correlation(one.dimensions, other.dimensions).length === 0),
    );
  const holds = fc.property(fc.array(reviewer, { maxLength: 7 }), (reviewers) => {
    const subsets = [[]];
    for (const one of reviewers) subsets.push(...subsets.map((set) => [...set, one]).filter(isFree));
    const found = independentSet(reviewers);
    expect([isFree(found), found.length]).toEqual([true, Math.max(...subsets.map(({ length }) => length))]);
  });
  await fc.assert(holds, { seed: 7, numRuns: 100 });
});
