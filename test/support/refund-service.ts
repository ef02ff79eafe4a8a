/**
 * A payment service for `upstream.respond`. `refunds` is what it really did. Each entry of `script` decides
 * one request: a status to refuse it with, "drop" to act and lose the reply, "lose" to lose it unread, or "hold".
 */
export function refundService({ deduplicates = false, script = [] } = {}) {
  const refunds = [];
  const byKey = new Map();
  const held = [];
  function respond({ headers, text }, response) {
    const step = script.shift();
    const json = (status, body) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (typeof step === "number") return json(step, { error: `refused with ${step}` });
    if (step === "lose") return response.destroy();
    const key = deduplicates && headers["idempotency-key"];
    const refund = byKey.get(key) ?? { id: `re_${refunds.push(text)}` };
    if (key) byKey.set(key, refund);
    if (step === "drop") return response.destroy();
    return step === "hold" ? held.push(() => json(200, refund)) : json(200, refund);
  }
  return { respond, refunds, script, held };
}
