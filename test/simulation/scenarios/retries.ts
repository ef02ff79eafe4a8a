import { LARGE } from "../policy.ts";

const eitherCall = ({ draft, eitherUpstream }, amount, keyChance) =>
  draft({ upstream: eitherUpstream(), amount, keyChance });

export const retriedCall = (users) => users.retry(eitherCall(users, 1, 1));

export async function retriedApproval(users) {
  const call = eitherCall(users, LARGE, 0.7);
  if (await users.sendAndApprove(call)) await users.retry(call);
}

async function withdraw({ api, history }, call, id) {
  if (!(await api("approver", "POST", `/actions/${id}/withdraw`, {}))) return;
  history.checks.push(function* (receipts) {
    const votes = receipts.filter(({ action_id }) => action_id === id).map(({ operation }) => operation);
    // The network can deliver an approval again after it was withdrawn.
    const isGivenAgain = /withdraw.*approve/.test(votes.join());
    if (!isGivenAgain && call.requests.some(({ wasRead }) => wasRead))
      yield `stoppable: ${call.body} ran, and its approver was told that the approval was withdrawn`;
  });
}

/** An approval that is withdrawn as it is used. */
export async function withdrawal(users) {
  const call = eitherCall(users, LARGE, 0.5);
  const action = await users.sendAndApprove(call);
  if (action) await users.scatter(40, [() => withdraw(users, call, action.id), () => users.send(call)]);
}

export async function runOnApproval(users) {
  const { scheduler, pause, request } = users;
  const call = eitherCall(users, LARGE, 0.5);
  const { actionId } = await users.send(call, {
    mayBeStored: true,
    headers: { "countersign-run": "on-approval" },
  });
  call.runsAs = actionId;
  if (!(await users.approve(call, actionId))) return;
  const collect = () =>
    request(call, "GET", `/gate/v1/actions/${actionId}/reply`, undefined, {
      asks: true,
      headers: { prefer: "wait=2" },
    });
  await Promise.all([
    scheduler.chance(0.3) && pause(40).then(() => withdraw(users, call, actionId)),
    scheduler.chance(0.3) && users.retry(call),
    users.scatter(8000, [collect, collect]),
  ]);
}
