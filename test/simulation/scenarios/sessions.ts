import { AGENTS, LARGE } from "../policy.ts";
import { anyOf } from "../users.ts";

const open = ({ api }, agent, customer = "ann") => api(agent, "POST", "/sessions", { context: { customer } });

/** Calls that are judged on a look-up and the session's context, while the session ends. */
export async function session(users) {
  const { scheduler, draft, send, retry, api, scatter, stopped } = users;
  const agent = scheduler.pick(AGENTS);
  const { id, key } = (await open(users, agent)) ?? {};
  if (!id) return;
  const credit = (charge) => draft({ agent, name: "credit", charge, keyChance: 0.5 });
  const [own, plain, foreign] = [credit("ann"), draft({ agent }), credit("bob")];
  const end = async () =>
    (await api(agent, "DELETE", `/sessions/${id}`)) && stopped("end a session", anyOf(own, plain));
  await scatter(800, [
    () => retry(own, { as: key }, own.key ? 3 : 1),
    () => send(plain, { as: key }),
    () => send(foreign, { as: key, forbidden: "for another customer" }),
    end,
  ]);
}

/** One session's approval, which another of the same agent tries to use. */
export async function sessionApproval(users) {
  const { draft, send, sendAndApprove, scatter } = users;
  const call = draft({ amount: LARGE, keyChance: 0.5 });
  const [own, other] = await Promise.all([open(users, call.agent), open(users, call.agent)]);
  if (!own || !other || !(await sendAndApprove(call, { as: own.key }))) return;
  await scatter(100, [
    () => send(call, { as: own.key }),
    () => send(call, { as: other.key, forbidden: "under another session's approval" }),
  ]);
}

/** Mail, which is blocked once a ticket has been read, races with the reading. */
export async function memory(users) {
  const { scheduler, history, draft, send, scatter } = users;
  const ticket = draft({ name: "ticket" });
  const { agent } = ticket;
  const as = scheduler.chance(0.5) ? agent : (await open(users, agent))?.key;
  if (!as) return;
  const mails = [1, 2, 3].map(() => draft({ agent, name: "mail" }));
  history.checks.push(function* (receipts) {
    const [read] = ticket.effects;
    for (const { admittedAt } of receipts.filter(anyOf(...mails)))
      if (read && admittedAt > read.at) yield `closed on doubt: ${agent} sent mail after its ticket was read`;
  });
  await scatter(
    scheduler.pick([100, 600]),
    [ticket, ...mails].map((call) => () => send(call, { as })),
  );
}
