import { signJwt, TOKEN_TYPE } from "../../../src/kernel/model/token/token.ts";
import { issuer, LARGE } from "../policy.ts";
import { anyOf } from "../users.ts";

/** An approval that is redeemed in every way at once. */
export async function approval({ scheduler, draft, send, request, api, approve, scatter }) {
  const call = draft({ amount: LARGE });
  const { actionId } = await send(call, { mayBeStored: true });
  if (scheduler.chance(0.3)) void send(call, { headers: { prefer: "wait=3" } });
  if (!(await approve(call, actionId))) return;
  const token = (await api(call.agent, "GET", `/actions/${actionId}`))?.token;
  await scatter(40, [
    () => send(call),
    () => token && send(call, { headers: { "countersign-token": token } }),
    () => request(call, "POST", `/gate/v1/actions/${actionId}/execute`),
  ]);
}

/** A denial that races with the agent's repeats. */
export async function denial({ draft, send, api, scatter }) {
  const call = draft({ amount: LARGE });
  const { actionId } = await send(call);
  const action = actionId && (await api("approver", "GET", `/actions/${actionId}`));
  if (!action) return;
  const deny = () =>
    api("approver", "POST", `/actions/${actionId}/deny`, { action_hash: action.action_hash });
  await scatter(200, [deny, () => send(call, { headers: { prefer: "wait=1" } }), () => send(call)]);
}

/** An outside issuer's token, presented once more than it allows. */
export async function outsideToken({ scheduler, draft, send, scatter, now }) {
  const call = draft({ amount: LARGE });
  call.uses = scheduler.pick([1, 1, 2]);
  const iat = Math.floor(now() / 1000);
  const token = signJwt(issuer, TOKEN_TYPE, {
    iss: "outside",
    aud: "acme",
    sub: call.agent,
    jti: call.digest,
    iat,
    exp: iat + 60,
    max_uses: call.uses,
    request_digest: call.digest,
  });
  await scatter(
    400,
    Array(call.uses + 1).fill(() => send(call, { headers: { "countersign-token": token } })),
  );
}

/** More calls than a standing grant covers, and perhaps its revocation among them. */
export async function standingGrant(users) {
  const { scheduler, history, draft, send, retry, api, approve, scatter, stopped } = users;
  const like = { upstream: users.eitherUpstream(), amount: LARGE, charge: `ch_${history.calls.length}` };
  const first = draft(like);
  const calls = [1, 2, 3, 4].map(() => draft({ ...like, agent: first.agent, keyChance: 0.5 }));
  const { actionId } = await send(first);
  if (!actionId) return;
  for (const call of calls) call.uses = 1;
  history.checks.push(function* () {
    const read = calls.filter(({ requests }) => requests.some(({ wasRead }) => wasRead));
    if (read.length > 2) yield `at most once: ${read.length} calls ran under a standing grant for 2`;
  });
  await approve(first, actionId, { standing: { calls: 2, for: "1h" } });

  async function revoke() {
    const grants = await api("approver", "GET", `/grants?agent=${first.agent}`);
    const grant = grants?.items.find(({ action_id }) => action_id === actionId);
    if (grant && (await api("approver", "DELETE", `/grants/${grant.id}`)))
      stopped("revoke a standing grant", anyOf(...calls));
  }
  const uses = calls.map((call) => () => retry(call, {}, call.key ? 2 : 1));
  await Promise.all([
    scatter(scheduler.pick([40, 1500]), uses),
    scheduler.chance(0.5) && scatter(300, [revoke]),
  ]);
}
