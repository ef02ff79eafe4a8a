import { signStatement } from "../../../src/features/review/model/statements.ts";
import { MONITOR_EVERY } from "../policy.ts";
import { anyOf } from "../users.ts";
import { reviewerSigner } from "../world.ts";

/** A verifier's clock is a second behind, so that no shard finds its statements dated ahead. */
const dated = ({ now }) => new Date(now() - 1000).toISOString();

/** An approval that needs a reviewer's support, which may be missing, and which a refutation may overtake. */
export async function review(users) {
  const { scheduler, draft, send, api, approve, scatter, stopped } = users;
  const call = draft({ name: "reviewed", keyChance: 0.5 });
  const { actionId } = await send(call);
  const record = actionId && (await api("reviewer", "GET", `/actions/${actionId}/evidence`));
  if (!record) return;
  const about = {
    type: "evidence",
    reviewer: "reviewer",
    action_hash: record.action_hash,
    request_digest: call.digest,
  };
  const say = (stance) =>
    api(
      "reviewer",
      "POST",
      `/actions/${actionId}/evidence`,
      signStatement(reviewerSigner, { ...about, stance, statement: stance, issued_at: dated(users) }),
    );
  const isSupported = scheduler.chance(0.8);
  if (isSupported) await say("supports");
  const approved = await approve(call, actionId);
  if (!isSupported) call.uses = 0;
  // An approval that comes after a refutation has seen it, and stands.
  const refute = async () => approved && (await say("refutes")) && stopped("refute", anyOf(call));
  await scatter(300, [() => send(call), () => send(call), () => scheduler.chance(0.5) && refute()]);
}

/** One heartbeat, and calls from before it until after it has gone stale. */
export async function monitor(users) {
  const { history, draft, send, api, pause, scatter } = users;
  const first = draft({ name: "watched" });
  const { agent } = first;
  const calls = [first, ...[1, 2].map(() => draft({ agent, name: "watched" }))];
  async function beat() {
    await pause(1000);
    const event = {
      type: "heartbeat",
      monitor: "reviewer",
      agent,
      sequence: 0,
      previous_hash: null,
      at: dated(users),
    };
    first.heartbeat = Date.parse(event.at);
    await api("reviewer", "POST", "/heartbeats", signStatement(reviewerSigner, event));
  }
  history.checks.push(function* (receipts) {
    const beats = history.calls.filter((call) => call.agent === agent && call.heartbeat);
    for (const { executed_at } of receipts.filter(anyOf(...calls))) {
      const isFresh = ({ heartbeat }) => Date.parse(executed_at) - heartbeat <= MONITOR_EVERY;
      if (executed_at && !beats.some(isFresh)) yield `closed on doubt: ${agent} ran with no fresh heartbeat`;
    }
  });
  await Promise.all([
    beat(),
    scatter(
      2 * MONITOR_EVERY,
      calls.map((call) => () => send(call)),
    ),
  ]);
}
