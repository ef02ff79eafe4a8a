import { hash } from "node:crypto";
import canonicalize from "canonicalize";
import { contractDigest } from "../support/issuer.ts";
import { AGENTS } from "./policy.ts";
import { START } from "./scheduler.ts";

const TASKS = { extensions: { "io.modelcontextprotocol/tasks": {} } };
const VERSION = "2026-07-28";

export const createHistory = () => ({
  /** Each distinct request that an agent wanted to make, with what its upstream saw of it. */
  calls: [],
  /** Each time that an agent sent a call or asked about one, with what it was told. */
  answers: [],
  /** The receipts of acknowledged changes. */
  acknowledged: [],
  /** Times in which no call that one `covers` may be admitted. */
  stops: [],
  /** A scenario's own checks, each of which yields the promises that were broken. */
  checks: [],
});

/** What agents and people can do, by the gateway's public routes alone. It is all written into `history`. */
export function createUsers(scheduler, world, history, scenario) {
  const pause = (most) => scheduler.sleep(scheduler.between(0, most));

  /** `uses` is how often it may run, which is never for a call that needs people until they are asked. */
  function draft({
    agent = scheduler.pick(AGENTS),
    upstream = "pay",
    name = "refund",
    amount = 1,
    keyChance = 0,
    ...fields
  } = {}) {
    const serial = history.calls.length;
    const body = JSON.stringify({ serial, amount, ...fields });
    const needsGrant = amount > 100 || name === "reviewed";
    const key = scheduler.chance(keyChance) ? `key-${serial}` : null;
    const call = {
      scenario,
      agent,
      upstream,
      name,
      body,
      key,
      needsGrant,
      uses: Number(!needsGrant),
      requests: [],
      effects: [],
    };
    call.digest =
      upstream === "tools"
        ? `sha256:${hash("sha256", canonicalize({ upstream, method: "tools/call", name, arguments: JSON.parse(body) }))}`
        : contractDigest({
            upstream,
            method: "POST",
            path: `/${name}`,
            headers: { "content-type": "application/json" },
            body,
          });
    history.calls.push(call);
    return call;
  }

  /**
   * `as` is another key than the agent's own. A request that `asks` is about the call, and does not send it. One that
   * is `forbidden` must not reach the upstream.
   */
  async function request(call, method, path, body, { as = call.agent, headers, ...about } = {}) {
    const answer = { call, at: scheduler.now, ...about };
    const id = history.answers.push(answer) - 1;
    const key = call.key && !about.asks && { "idempotency-key": call.key };
    return Object.assign(
      answer,
      await world.send(as, method, path, body, { "x-request-id": id, ...key, ...headers }),
    );
  }

  function rpc(call, method, params, { takesTasks, ...options } = {}) {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": VERSION,
      "io.modelcontextprotocol/clientCapabilities": { elicitation: {}, ...(takesTasks && TASKS) },
    };
    const headers = {
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": VERSION,
      "mcp-method": method,
      "mcp-name": params.taskId ?? params.name,
    };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } });
    return request(call, "POST", "/proxy/tools", body, { ...options, headers });
  }

  const send = (call, { params, ...options } = {}) =>
    call.upstream === "tools"
      ? rpc(call, "tools/call", { name: call.name, arguments: JSON.parse(call.body), ...params }, options)
      : request(call, "POST", `/proxy/${call.upstream}/${call.name}`, call.body, options);

  /** Gives the reply's JSON, or null if the request was refused. After a fault it tries twice more. */
  async function api(who, method, path, body, tries = 3) {
    const text = typeof body === "string" ? body : JSON.stringify(body);
    const { status, json, receiptId, text: told } = await world.send(who, method, `/gate/v1${path}`, text);
    if (status === 400) throw new Error(`${method} ${path}: ${told}`);
    if ((status === 0 || status === 503) && tries > 1)
      return pause(2000).then(() => api(who, method, path, body, tries - 1));
    if (status < 200 || status >= 300) return null;
    if (receiptId) history.acknowledged.push(receiptId);
    return json;
  }

  /** Gives the action's record if the approval was acknowledged. It may hold even if it was not. */
  async function approve(call, id, more = {}) {
    const action = id && (await api("approver", "GET", `/actions/${id}`));
    if (!action) return null;
    call.uses = 1;
    return api("approver", "POST", `/actions/${id}/approve`, { action_hash: action.action_hash, ...more });
  }

  return {
    scheduler,
    world,
    history,
    pause,
    draft,
    request,
    rpc,
    send,
    api,
    approve,
    now: () => Math.floor(START + scheduler.now),
    eitherUpstream: () => scheduler.pick(["pay", "dedupes"]),
    sendAndApprove: async (call, options) => approve(call, (await send(call, options)).actionId),
    /** Does each piece of work at a moment of its own. */
    scatter: (within, works) => Promise.all(works.map((work) => pause(within).then(work))),
    /** An SDK that does not wait for a slow answer before it tries again. */
    async retry(call, options, tries = 4) {
      for (let tried = 0; tried < tries; tried++)
        await Promise.race([send(call, options).then(() => pause(500)), pause(6000)]);
    },
    /** From now on, no call whose receipt `covers` accepts may be admitted. */
    stopped(kind, covers) {
      const stop = { kind, covers, from: scheduler.now, until: Number.POSITIVE_INFINITY };
      history.stops.push(stop);
      return stop;
    },
  };
}

/** Covers the receipts of these calls. */
export const anyOf =
  (...calls) =>
  (receipt) =>
    calls.some(({ digest }) => digest === receipt.request_digest);
