import { findAction } from "../../src/kernel/actions/find.ts";
import { tokenFor } from "../../src/kernel/actions/own-token.ts";
import { approveAction } from "../../src/kernel/actions/votes.ts";
import { NO_MARKS } from "../../src/kernel/call.ts";
import { actorOf } from "../../src/kernel/context.ts";
import { engageKill } from "../../src/kernel/control/engage-kill.ts";
import { signJwt, TOKEN_TYPE } from "../../src/kernel/model/token/token.ts";
import { runCall } from "../../src/kernel/pipeline.ts";
import { askControl } from "../../src/kernel/runtime/stubs.ts";
import { contractDigest } from "../support/issuer.ts";
import { START } from "./scheduler.ts";
import { AGENTS, issuer, policy } from "./world.ts";

export const BUSY_FOR = 16_000;
const BOUND = { "content-type": "application/json" };

export const digestOf = (body) =>
  contractDigest({ upstream: "pay", method: "POST", path: "/refunds", headers: BOUND, body });

/** Schedules agents, an approver and an admin, and writes what they did and saw into `history`. Returns a way to make one more call. */
export function scheduleWorkload(scheduler, world, history) {
  const sometime = (work) => scheduler.after(scheduler.between(0, BUSY_FOR), work);
  const soon = (work, within = 400) => scheduler.after(scheduler.between(0, within), work);
  const change = (name, input) =>
    world.as("admin", (context) => askControl(context.stubs, name, { actor: actorOf(context), input }));

  async function call(agent, body, more = {}) {
    const record = { agent, body, outcome: null };
    const passed = { "x-request-id": String(history.calls.push(record) - 1) };
    const request = {
      upstream: "pay",
      method: "POST",
      path: "/refunds",
      query: "",
      bound: BOUND,
      passed,
      body: Buffer.from(body),
    };
    record.outcome = await world.as(agent, (context) =>
      runCall(context, {
        credentials: context.credentials,
        read: async () => ({ ...NO_MARKS, request, ...more }),
      }),
    );
    return record.outcome;
  }
  const bodyOf = (amount) => JSON.stringify({ amount, serial: history.serial++ });
  const allowedCall = (agent = scheduler.pick(AGENTS)) => call(agent, bodyOf(1));

  async function approvedCall() {
    const [agent, body] = [scheduler.pick(AGENTS), bodyOf(500)];
    const { actionId } = await call(agent, body);
    const found = actionId && (await world.as("approver", (context) => findAction(context, actionId)));
    if (!found?.action) return;
    if (scheduler.chance(0.3)) void call(agent, body, { wait: 3000 });
    history.granted.set(body, 1);
    const ruling = { id: actionId, actionHash: found.action.actionHash, comment: null, passkey: null };
    const ruled = await world.as("approver", (context) => approveAction(context, ruling));
    if (ruled.receiptId) history.acknowledged.push(ruled.receiptId);
    const token = await world.as(agent, async (context) =>
      tokenFor(context, (await findAction(context, actionId)).action),
    );
    for (const way of [{}, { actionId }, typeof token === "string" ? { token } : {}])
      soon(() => call(agent, body, way), 40);
  }

  function outsideCall() {
    const [sub, body, max_uses] = [scheduler.pick(AGENTS), bodyOf(500), scheduler.pick([1, 1, 2])];
    const iat = Math.floor((START + scheduler.now) / 1000);
    const token = signJwt(issuer, TOKEN_TYPE, {
      iss: "outside",
      aud: "acme",
      sub,
      jti: body,
      iat,
      exp: iat + 60,
      max_uses,
      request_digest: digestOf(body),
    });
    history.granted.set(body, max_uses);
    for (let copy = 0; copy <= max_uses; copy++) soon(() => call(sub, body, { token }));
  }

  /** A kill, a blocking policy or a deactivation, with calls just before it and straight after its acknowledgement. */
  async function stop() {
    const agent = scheduler.pick(AGENTS);
    const kind = scheduler.pick(["kill all", "kill agent", "policy", "deactivate"]);
    await allowedCall(agent);
    const scope = kind === "kill all" ? "all" : `agent:${agent}`;
    const block = `- { id: stop, operations: [pay.refund], agents: [${agent}], decision: BLOCK }`;
    const request = () => {
      if (kind === "policy") return change("activatePolicy", { text: policy(block) });
      if (kind === "deactivate") return change("deactivatePrincipal", { id: agent });
      return world.as("admin", (context) => engageKill(context, { scope, mode: "all", reason: "test" }));
    };
    let answer = await request();
    if (answer.refused) answer = await request();
    if (answer.refused) return;
    const stopped = {
      kind,
      agents: kind === "kill all" ? AGENTS : [agent],
      from: scheduler.now,
      until: Number.POSITIVE_INFINITY,
    };
    history.stops.push(stopped);
    if (answer.receiptId) history.acknowledged.push(answer.receiptId);
    for (const within of [5, 50, 3000]) soon(() => allowedCall(agent), within);
    if (kind === "deactivate") return;
    soon(() => {
      stopped.until = scheduler.now;
      if (kind === "policy") change("activatePolicy", { text: policy() });
      else change("releaseKill", { id: answer.kill.id, reason: "over" });
    }, 6000);
  }

  function partition() {
    const shard = scheduler.pick(["shard-0", "shard-1"]);
    const stubs = scheduler.pick([
      [`control>${shard}`],
      [`control>${shard}`, `${shard}>control`],
      ["worker>control"],
    ]);
    for (const link of stubs) world.cut.add(link);
    soon(() => stubs.map((link) => world.cut.delete(link)), 12_000);
  }

  const restart = () => scheduler.pick(Object.values(world.machines)).restart();
  const plan = [
    [allowedCall, 5],
    [approvedCall, 2],
    [outsideCall, 1],
    [stop, 1],
    [partition, 1],
    [restart, 2],
  ];
  for (const [work, times] of plan) for (let time = 0; time < times; time++) sometime(work);
  return allowedCall;
}

/** The upstream: it keeps what it gets, and sometimes drops the connection after reading it. */
export function upstreamFetch(scheduler, history, odds) {
  return (url, { headers, body }) => {
    const call = history.calls[new Headers(headers).get("x-request-id")];
    history.received.push({ url: String(url), body: Buffer.from(body).toString(), call });
    // The Worker dies while it waits, so nobody settles the call.
    if (scheduler.chance(odds.crash)) return new Promise(() => {});
    return new Promise((resolve, reject) =>
      scheduler.after(scheduler.between(1, 300), () =>
        scheduler.chance(0.1) ? reject(new Error("Dropped.")) : resolve(new Response(null, { status: 204 })),
      ),
    );
  };
}
