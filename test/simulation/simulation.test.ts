import { expect, test } from "vitest";
import { MUTATIONS } from "./mutations.ts";
import { simulate, tryMutations } from "./simulate.ts";

const FAULTS = ["delay", "loss", "repeat", "crash", "workerCrash", "turned away"];
const RAN_IN =
  `agentBudget approval mcpRounds mcpTask memory monitor oauthToken outsideToken retriedApproval retriedCall
  review runOnApproval session sessionApproval sharedBudget standingGrant withdrawal`.split(/\s+/);
const REFUSALS =
  `already_executed approval_denied approval_pending budget_exceeded inactive_caller killed monitor_stale
  outcome_unknown policy_blocked token_spent unavailable unknown_caller`.split(/\s+/);

test("the promises hold over 1,000 seeds of faults", { timeout: 1_200_000 }, async () => {
  const { counts, failures } = await simulate({ seeds: 1000, threads: 2 });
  expect(failures).toEqual([]);
  expect(counts.seeds).toBe(1000);
  // A scenario that no longer gets as far as its upstream would keep every promise.
  const reached = [
    ...RAN_IN.map((name) => `ran in ${name}`),
    ...REFUSALS.map((code) => `refused as ${code}`),
  ];
  for (const name of reached) expect(counts[name], name).toBeGreaterThan(15);
  for (const name of [...FAULTS, "replayed"]) expect(counts[name], name).toBeGreaterThan(250);
});

test("a seed gives the same run every time, whatever ran before it", { timeout: 300_000 }, async () => {
  expect(await simulate({ seeds: 60 })).toEqual(await simulate({ seeds: 60, threads: 2 }));
});

test("each safeguard that is taken out breaks its promise", { timeout: 1_200_000 }, async () => {
  const caught = await tryMutations(Object.keys(MUTATIONS), { seeds: 2000 });
  expect(Object.keys(MUTATIONS).filter((name) => !caught[name])).toEqual([]);
});
