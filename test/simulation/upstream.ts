const FAULTS = [429, 429, 429, 429, 400, 500, "lost", "dropped", "dropped", "dropped", "dropped", "silent"];
const ACTS = [200, 500, "dropped", "silent"];

/**
 * The services behind the gateway. Each call keeps the `requests` that arrived for it, and their `effects`. A request
 * that is "lost" does nothing; one that is "dropped", gets a 500 or meets silence has acted. Only `dedupes` knows keys.
 */
export function upstreamFetch(scheduler, history, odds) {
  const byKey = new Map();
  let effects = 0;

  function act(call, { key, round }) {
    const known = call.upstream === "dedupes" && key && byKey.get(key);
    const effect = known || { id: effects++, at: scheduler.now, round };
    if (!known) call.effects.push(effect);
    byKey.set(key, effect);
    return { effect: effect.id };
  }

  /** Notes a request, and gives what it did. */
  function receive(serial, request) {
    const call = history.calls[serial];
    call.requests.push(request);
    return ACTS.includes(request.fate) && act(call, request);
  }

  /** The tool `asking` wants an answer before it is done, and `slow` becomes a task. */
  function toolResult({ method, params }, request) {
    const times = { createdAt: "2030-01-01T00:00:00Z", lastUpdatedAt: "2030-01-01T00:00:00Z", ttlMs: null };
    const complete = (done) => ({ resultType: "complete", content: [], structuredContent: done });
    if (method !== "tools/call") {
      const state = scheduler.chance(0.4)
        ? { status: "working" }
        : { status: "completed", result: complete({ effect: Number(params.taskId) }) };
      return {
        resultType: "complete",
        ...(method === "tasks/get" && { taskId: params.taskId, ...times, ...state }),
      };
    }
    const round = params.requestState ? 2 : 1;
    const body = JSON.stringify(params.arguments);
    const done = receive(params.arguments.serial, { ...request, body, name: params.name, round });
    if (params.name === "slow")
      return { resultType: "task", taskId: String(done.effect), status: "working", ...times };
    if (params.name !== "asking" || round === 2) return complete(done);
    const question = { method: "elicitation/create", params: { message: "Sure?" } };
    return { resultType: "input_required", inputRequests: { sure: question }, requestState: "asked" };
  }

  function answer(url, body, request) {
    // A charge is named after its customer.
    if (!body) return { customer: url.pathname.split("/").at(-1) };
    const message = JSON.parse(body);
    if (url.host !== "tools.example")
      return receive(message.serial, { ...request, body, name: url.pathname.slice(1), round: 1 }) || {};
    const result = toolResult(message, request);
    return request.fate === 200 ? { jsonrpc: "2.0", id: message.id, result } : {};
  }

  return (address, { headers, body, signal }) => {
    const url = new URL(address);
    const fate = scheduler.chance(odds.upstream) ? scheduler.pick(FAULTS) : 200;
    const request = {
      host: url.host,
      key: headers["idempotency-key"],
      sentBy: history.answers[headers["x-request-id"]],
      fate,
      wasRead: fate !== 429,
    };
    const text = JSON.stringify(answer(url, body && Buffer.from(body).toString(), request));
    const head = {
      status: fate,
      headers: { "content-type": "application/json", "content-length": text.length },
    };
    return new Promise((resolve, reject) => {
      if (fate === "silent") return signal.addEventListener("abort", () => reject(new Error("Timed out.")));
      scheduler.after(scheduler.between(1, 300), () =>
        typeof fate === "string" ? reject(new Error("Dropped.")) : resolve(new Response(text, head)),
      );
    });
  };
}
