import { LARGE } from "../policy.ts";

const SURE = { sure: { action: "accept", content: {} } };

/** A tool that asks a question, whose answer the client sends three times. */
export async function mcpRounds({ scheduler, draft, send, sendAndApprove, scatter }) {
  const call = draft({ upstream: "tools", name: "asking", amount: scheduler.pick([1, LARGE]) });
  if (call.needsGrant && !(await sendAndApprove(call))) return;
  const requestState = (await send(call)).json?.result?.requestState;
  const answer = () => send(call, { params: { requestState, inputResponses: SURE }, round: 2 });
  if (requestState) await scatter(scheduler.pick([40, 3000]), [answer, answer, answer]);
}

/** A task of the gateway, of the server, or one after the other, which its client may cancel. */
export async function mcpTask({ scheduler, history, draft, send, rpc, approve, pause, scatter }) {
  const name = scheduler.pick(["plain", "asking", "slow"]);
  const call = draft({
    upstream: "tools",
    name,
    amount: name === "slow" ? scheduler.pick([1, LARGE]) : LARGE,
  });
  const { json, actionId } = await send(call, { takesTasks: true, mayBeStored: call.needsGrant });
  call.runsAs = actionId;
  const taskId = json?.result?.taskId;
  if (!taskId) return;
  const ask = (method) => rpc(call, method, { taskId }, { takesTasks: true, asks: true });
  const update = () =>
    rpc(
      call,
      "tasks/update",
      { taskId, inputResponses: SURE },
      { takesTasks: true, round: 2, isUpdate: true },
    );
  const cancelSometimes = () => scheduler.chance(0.3) && ask("tasks/cancel");

  await scatter(100, [() => approve(call, actionId), cancelSometimes]);
  for (let polls = 0; polls < 5; polls++) {
    await pause(1000);
    const status = (await ask("tasks/get")).json?.result?.status;
    if (status === "input_required") await scatter(100, [update, update, cancelSometimes]);
    if (status === "cancelled")
      history.checks.push(function* () {
        if (call.effects.some(({ round }) => name !== "asking" || round === 2))
          yield `truthful: ${call.body} ran, and its task is said to be cancelled`;
      });
    if (status === "cancelled" || status === "completed") return;
  }
}
