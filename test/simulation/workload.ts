import { AGENTS, policy } from "./policy.ts";
import * as scenarios from "./scenarios/index.ts";
import { createUsers } from "./users.ts";

const SCENARIOS = Object.entries(scenarios);
const BUSY_FOR = 8000;
const SCENARIOS_IN_A_RUN = 3;

/** A kill, a blocking policy or a deactivation, with calls just before it and straight after its acknowledgement. */
async function stop({ scheduler, draft, send, api, pause, stopped }) {
  const agent = scheduler.pick(AGENTS);
  const kind = scheduler.pick(["kill all", "kill agent", "policy", "deactivate"]);
  await send(draft({ agent }));
  const scope = kind === "kill all" ? "all" : `agent:${agent}`;
  const block = `- { id: stop, operations: ["*"], agents: [${agent}], decision: BLOCK }`;
  const request = () => {
    if (kind === "policy") return api("admin", "PUT", "/policy", policy(block));
    if (kind === "deactivate") return api("admin", "DELETE", `/principals/${agent}`);
    return api("admin", "POST", "/kills", { scope, reason: "test" });
  };
  const answer = await request();
  if (!answer) return;
  const period = stopped(kind, ({ requester }) => kind === "kill all" || requester === agent);
  const calls = [5, 50, 3000].map((within) => pause(within).then(() => send(draft({ agent }))));
  if (kind !== "deactivate") {
    await pause(6000);
    period.until = scheduler.now;
    if (kind === "policy") await api("admin", "PUT", "/policy", policy());
    else await api("admin", "POST", `/kills/${answer.id}/release`, { reason: "over" });
  }
  await Promise.all(calls);
}

async function partition({ scheduler, world, pause }) {
  const shard = scheduler.pick(["shard-0", "shard-1"]);
  const links = scheduler.pick([
    [`control>${shard}`],
    [`control>${shard}`, `${shard}>control`],
    ["worker>control"],
    [`worker>${scheduler.pick([shard, "budget"])}`],
  ]);
  for (const link of links) world.cut.add(link);
  await pause(12_000);
  for (const link of links) world.cut.delete(link);
}

const restart = ({ scheduler, world }) => scheduler.pick(Object.values(world.machines)).restart();

/** Runs some scenarios, or `only` that one several times, among a stop and faults. It ends when they all have. */
export function runWorkload(scheduler, world, history, only) {
  const choices = SCENARIOS.filter(([name]) => !only || name === only);
  if (choices.length === 0)
    throw new Error(`There are these scenarios: ${Object.keys(scenarios).join(", ")}.`);
  const plan = [
    ...Array.from({ length: SCENARIOS_IN_A_RUN }, () => scheduler.pick(choices)),
    ...Object.entries({ stop, partition }).filter(() => scheduler.chance(0.55)),
    ...Array(2).fill(["restart", restart]),
  ];
  return Promise.all(
    plan.map(async ([name, work]) => {
      await scheduler.sleep(scheduler.between(0, BUSY_FOR));
      await work(createUsers(scheduler, world, history, name));
    }),
  );
}
