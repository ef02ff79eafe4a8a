import * as fc from "fast-check";
import { expect, test } from "vitest";
import { EchoMask } from "../../../src/kernel/upstream/echoes.ts";

const SECRET = "abcabcab_d";

test("a stream is masked as its whole text would be, however it is split", async () => {
  const pieces = fc.array(fc.constantFrom(SECRET, "abc", "ab", "_d", "x"), { maxLength: 12 });
  const sizes = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1 });
  const property = fc.property(pieces, sizes, (parts, cuts) => {
    const text = parts.join("");
    const mask = new EchoMask([SECRET]);
    const passed = [];
    for (let at = 0, turn = 0; at < text.length; turn++) {
      const chunk = text.slice(at, at + cuts[turn % cuts.length]);
      passed.push(mask.push(Buffer.from(chunk)));
      at += chunk.length;
    }
    expect(Buffer.concat([...passed, mask.end()]).toString()).toBe(
      text.replaceAll(SECRET, "*".repeat(SECRET.length)),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
