import { CALLS_BUDGET, SHARED_BUDGET } from "../policy.ts";

export async function agentBudget({ draft, send, scatter }) {
  const calls = Array.from({ length: CALLS_BUDGET + 1 }, () => draft({ agent: "a2" }));
  await scatter(
    300,
    calls.map((call) => () => send(call)),
  );
}

/** Agents on both shards, who together want more than there is. */
export async function sharedBudget({ scheduler, draft, retry, scatter, eitherUpstream }) {
  const payout = () => draft({ upstream: eitherUpstream(), name: "payout", keyChance: 0.4 });
  const calls = Array.from({ length: SHARED_BUDGET + 2 }, payout);
  await scatter(
    scheduler.pick([40, 2000]),
    calls.map((call) => () => retry(call, {}, call.key ? 2 : 1)),
  );
}
