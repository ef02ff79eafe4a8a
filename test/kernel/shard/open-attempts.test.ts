import * as fc from "fast-check";
import { expect, test } from "vitest";
import { migrate } from "../../../src/kernel/runtime/sql.ts";
import { attemptsSchema } from "../../../src/kernel/shard/attempts.ts";
import { GroupCommit } from "../../../src/kernel/shard/group-commit.ts";
import { OpenAttempts } from "../../../src/kernel/shard/open-attempts.ts";
import { createStorage } from "../../simulation/storage.ts";

const attemptOf = (id, size) => ({ trace: { receipt: { id }, actionText: "{ \n".repeat(size) } });
const contentsOf = (attempts) => Object.fromEntries(attempts.list().map(({ id }) => [id, attempts.find(id)]));

function shard() {
  const { sql } = createStorage();
  migrate(sql, [attemptsSchema]);
  const attempts = new OpenAttempts(sql);
  const clock = { after: (_delay, work) => queueMicrotask(work) };
  return { sql, attempts, commits: new GroupCommit({ sql, clock }, attempts, () => {}) };
}

const step = fc.record({
  id: fc.constantFrom(..."abcdefgh"),
  size: fc.constantFrom(null, null, 1, 1500, 9000),
  throws: fc.constantFrom(false, false, false, true),
});

test("a restart finds exactly the attempts that committed transactions left open", async () => {
  const groups = fc.array(fc.array(step, { minLength: 1, maxLength: 6 }), { maxLength: 8 });
  const property = fc.asyncProperty(groups, async (all) => {
    const { sql, attempts, commits } = shard();
    const expected = {};
    for (const steps of all) {
      const work = ({ id, size, throws }) => {
        if (size) attempts.put(attemptOf(id, size), 1);
        else expect(attempts.take(id)).toEqual(expected[id]);
        if (throws) throw new Error("Rolled back.");
        if (size) expected[id] = attemptOf(id, size);
        else delete expected[id];
      };
      const ran = await Promise.allSettled(steps.map((one) => commits.run(() => work(one))));
      expect(ran.map(({ reason }) => reason?.message)).toEqual(
        steps.map(({ throws }) => (throws ? "Rolled back." : undefined)),
      );
      expect([contentsOf(attempts), contentsOf(new OpenAttempts(sql))]).toEqual([expected, expected]);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("nothing of a group is kept if its attempts cannot be saved", async () => {
  const { sql, attempts, commits } = shard();
  sql.run("CREATE TABLE spent (id TEXT)");
  sql.run(
    "CREATE TRIGGER full BEFORE INSERT ON attempts BEGIN SELECT raise(ABORT, 'The disk is full.'); END",
  );
  const admitting = commits.run(() => {
    sql.run("INSERT INTO spent VALUES ('a')");
    attempts.put(attemptOf("a", 1), 1);
  });
  await expect(admitting).rejects.toThrow("The disk is full.");
  expect([sql.all("SELECT * FROM spent"), attempts.list()]).toEqual([[], []]);
});

test("the attempts that release 0.1.0 stored stay open", () => {
  const { sql } = createStorage();
  migrate(sql, [{ ...attemptsSchema, steps: attemptsSchema.steps.slice(0, 1) }]);
  sql.run("INSERT INTO attempts VALUES ('a', 7, ?)", JSON.stringify(attemptOf("a", 2)));
  migrate(sql, [attemptsSchema]);
  const attempts = new OpenAttempts(sql);
  expect([attempts.list(), attempts.find("a")]).toEqual([[{ id: "a", heardAt: 7 }], attemptOf("a", 2)]);
});
